"""Files as users keep them: reading tables, and writing without losing what is there."""
