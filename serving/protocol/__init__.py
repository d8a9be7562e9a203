"""What the server and its client agree on: schemas, limits and errors."""
