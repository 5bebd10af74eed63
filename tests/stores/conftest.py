def pytest_configure(config):
    config.addinivalue_line("markers", "stores(*names): run a `site` test on these stores only")


def pytest_collection_modifyitems(items):
    def applies(item):
        marker = item.get_closest_marker("stores")
        return not marker or item.callspec.params["site"] in marker.args

    items[:] = filter(applies, items)
