"""The owner's rules for turns: who must approve a call, hooks around each, and a daily budget."""
