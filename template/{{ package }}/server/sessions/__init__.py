"""What a session is in storage, and who may write it."""
