"""Chat Completions: a replayed transcript is a session, and a completion is a turn."""
