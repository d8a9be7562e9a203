"""Scoring and judging matches. Pure functions of arrays, with no database in them."""
