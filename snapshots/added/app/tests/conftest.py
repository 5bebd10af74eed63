"""Fixtures for the tests in this folder. If your code needs a variable, set it here."""

import pytest


def pytest_ignore_collect(config: pytest.Config) -> bool | None:
    """They run by `pytest app/tests`, and never among the repository's other tests."""
    return None if config.pluginmanager.has_plugin(f"{__package__}.server.fixtures") else True
