from contextlib import ExitStack
from functools import cache

import pytest

from tests.faithful.sites import Site


@pytest.fixture(scope="session")
def sites():
    with ExitStack() as stack:
        yield cache(lambda framework: Site(framework, stack))


@pytest.fixture
def site(sites, framework):
    """The server with all of a framework's agent files. Mark the test with `on`."""
    site = sites(framework)
    site.model.cue(())
    return site
