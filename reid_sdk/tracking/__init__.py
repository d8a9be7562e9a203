"""Running the tracker over footage, and what comes of it: tracks, summaries and training crops."""
