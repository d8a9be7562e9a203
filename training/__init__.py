"""Trains re-identification networks. `training.engine.loop.train` is the one loop."""
