"""Items kept for each user, across sessions."""
