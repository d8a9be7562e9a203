"""Maintainers' commands. They are not part of the package."""
