"""A scripted model on a loopback port, for `agent serve --demo` and the tests."""
