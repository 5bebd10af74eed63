from contextlib import AsyncExitStack

import pytest

from tests.harness.stores import store_variables
from tests.stores.remembering import replica


def pytest_configure(config):
    config.addinivalue_line("markers", "stores(*names): run a `site` test on these stores only")


def pytest_collection_modifyitems(items):
    def applies(item):
        marker = item.get_closest_marker("stores")
        return not marker or item.callspec.params["site"] in marker.args

    items[:] = filter(applies, items)


@pytest.fixture
def variables(kind):
    return store_variables(kind)


@pytest.fixture
async def start(kind, variables):
    """Starts a replica on this test's store, in this process. Keywords are settings."""
    async with AsyncExitStack() as stack:

        def start(own_tools=(), **settings):
            given = {f"AGENT_{name.upper()}": value for name, value in settings.items()}
            return stack.enter_async_context(replica(kind, variables | given, own_tools))

        yield start
