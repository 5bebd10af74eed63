"""A chat page at `/`."""
