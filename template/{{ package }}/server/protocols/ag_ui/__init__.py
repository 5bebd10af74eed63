"""AG-UI: a thread is a session, and a run is a turn."""
