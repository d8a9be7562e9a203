"""Trains re-identification networks. `training.pipeline.train` runs a recipe."""
