"""The server's agents by name, and which of them a session belongs to."""

import re
from collections.abc import Collection

from ..core.errors import StartupError

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
RESERVED = "connect"
"""`/ag-ui/connect` is a route of its own."""


def check_names(names: Collection[object]) -> None:
    """A name goes into paths and stored sessions as it is."""
    if not names:
        raise StartupError("create_app() was given no agent.")
    for name in names:
        if not (isinstance(name, str) and NAME.fullmatch(name)) or name == RESERVED:
            raise StartupError(
                f"create_app() cannot name an agent {name!r}. A name is 1 to 64 letters, digits, "
                f"'_', '.' or '-', does not begin with one of the last two, and is not {RESERVED!r}."
            )
