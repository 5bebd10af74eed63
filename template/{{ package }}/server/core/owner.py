"""Tells the owner's code from the server's and from libraries', whatever its packages are named."""

import sys
import sysconfig
from functools import cache
from pathlib import Path

PACKAGE = __name__.rsplit(".", 3)[0]
"""The one that holds the server, and the owner's `main`."""
SERVER = Path(__file__).parents[1]
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_servers(module: str | None) -> bool:
    return f"{module}.".startswith(f"{PACKAGE}.server.")


def is_owners(module: str | None) -> bool:
    return is_owners_file(getattr(sys.modules.get(module or ""), "__file__", None))


@cache
def is_owners_file(file: str | None) -> bool:
    """Beside the server, or else neither installed nor part of Python."""
    if not file or not (path := Path(file)).is_file():
        return False
    if path.is_relative_to(SERVER.parent):  # which may itself be installed
        return not path.is_relative_to(SERVER)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_installed or path.is_relative_to(STANDARD_LIBRARY))
