"""The agent and the server that hosts it."""
