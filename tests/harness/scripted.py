from contextlib import contextmanager

from app.demo import server


@contextmanager
def scripted_model(script, provider):
    """Yields the variables that point another process at the script."""
    url, stop = server.start(script)
    try:
        yield server.environment(provider, url)
    finally:
        stop()
