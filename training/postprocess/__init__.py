"""Closed-form edits of a trained network's last layer."""
