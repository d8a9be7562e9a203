"""Every feature through every interface, at three sizes."""
