"""The AgentCore Memory store."""
