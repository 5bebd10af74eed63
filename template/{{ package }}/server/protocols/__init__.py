"""Other wire formats for the same turn."""
