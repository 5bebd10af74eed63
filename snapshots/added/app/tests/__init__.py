"""Your tests. Those in app/tests/server/ are the template's."""
