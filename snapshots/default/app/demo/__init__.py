"""A scripted model in the place of every provider, for `agent serve --demo` and the tests."""
