"""MCRN (Wu et al., AAAI 2022): adapting to unlabelled pictures, with several centroids a class."""
