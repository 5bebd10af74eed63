"""The `agent-server` command."""
