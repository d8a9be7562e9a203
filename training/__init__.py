"""Trains re-identification networks. `training.loop.train` is the one loop."""
