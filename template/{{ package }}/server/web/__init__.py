"""HTTP: who is calling, what they sent, and the reply as JSON or a stream."""
