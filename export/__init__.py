"""Turns checkpoints into the files that runtimes load."""
