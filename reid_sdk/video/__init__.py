"""Recordings and streams: reading them, finding people in them, and writing what was found."""
