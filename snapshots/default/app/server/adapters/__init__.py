"""Translations between a turn and an agent framework."""
