"""Measurements. Each module prints its table, and with --publish rewrites it in the docs."""
