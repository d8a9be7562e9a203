"""Measuring: CMC and mAP of a model, IDF1 and HOTA of tracks, and speed."""
