"""Puts a model and a gallery on the network."""
