"""Checks at start-up that a library still has the private names that the server uses."""

from importlib.metadata import version

from .errors import StartupError


def require_private(package: str, *needed: tuple[object, str]) -> None:
    """Stop unless each class, module or sample object has its names, separated by spaces.

    A framework may rename these in any release, and a check that read one would then go dark.
    """
    missing = [
        f"{getattr(holder, '__name__', type(holder).__name__)}.{name}"
        for holder, names in needed
        for name in names.split()
        if not hasattr(holder, name)
    ]
    if missing:
        raise StartupError(
            f"{package} {version(package)} has no {', '.join(missing)}, which this server relies "
            "on. Go back to the version that the template pins, or run: uvx copier update"
        )
