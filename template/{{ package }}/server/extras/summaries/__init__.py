"""Turns that leave the window are summarised by the agent's own model."""
