"""`AGENT_AUTH=jwt`."""
