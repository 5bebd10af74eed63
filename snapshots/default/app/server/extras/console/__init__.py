"""Records each turn's steps, and shows them to operators."""
