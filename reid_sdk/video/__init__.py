"""Recordings and streams: reading their frames, and detecting people in them."""
