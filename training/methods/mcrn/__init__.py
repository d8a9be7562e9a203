"""MCRN (Wu et al., AAAI 2022): adapting to unlabelled pictures, with several centroids a class."""

from training.methods.mcrn.method import McrnSettings

__all__ = ["McrnSettings"]
