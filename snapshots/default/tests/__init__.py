"""Your tests. Those in tests/server/ are the template's."""
