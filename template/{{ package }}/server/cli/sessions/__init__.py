"""`agent sessions`, in projects with a durable store."""
