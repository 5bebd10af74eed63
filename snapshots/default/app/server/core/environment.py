"""The environment, and `.env` in the working folder behind it. Reading them changes neither."""

import io
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from dotenv import dotenv_values

from .files import decode

logger = logging.getLogger(__name__)
PREFIX, SECOND_PREFIX = "AGENT_", "AGENTSERVER_"
"""Foundry reserves the first, and an application may have uses of its own for it."""
SERVICE_LINK = "tcp://"
"""Kubernetes sets NAME_PORT to such an address for each Service, which may be named agent."""


def variable(name: str) -> str:
    """Empty if it is not set."""
    return os.environ.get(name) or env_file().get(name, "")


def source_of(name: str, read: Callable[[str], str] = variable) -> str:
    """The variable that a setting, such as AGENT_MODEL or PORT, is read from."""
    second = SECOND_PREFIX + name.removeprefix(PREFIX)
    is_given = read(second).partition(SERVICE_LINK)[0]
    is_only = read(f"{SECOND_PREFIX}ONLY").strip().lower() in ("1", "true", "yes", "on")
    return second if is_given or is_only else name


def for_settings() -> dict[str, str]:
    """Every variable that is set, with each setting under its first name."""
    given = {name: value for name, value in os.environ.items() if value} | unloaded()
    capitals = {name.upper(): value for name, value in given.items()}
    ours = {name for name in capitals if name.startswith((PREFIX, SECOND_PREFIX))} | {"PORT"}
    found = {name: value for name, value in given.items() if name.upper() not in ours}
    for name in ours:
        first = name.replace(SECOND_PREFIX, PREFIX, 1)
        if value := capitals.get(source_of(first, lambda name: capitals.get(name, ""))):
            found[first] = value
    return found


def load_env_file() -> None:
    """Copy `.env` into the environment, where model clients look."""
    os.environ.update(unloaded())


@contextmanager
def env_file_loaded() -> Iterator[None]:
    before = {name: os.environ.get(name) for name in unloaded()}
    load_env_file()
    try:
        yield
    finally:
        for name in before:
            os.environ.pop(name, None)
        os.environ.update({name: value for name, value in before.items() if value is not None})


def env_file() -> dict[str, str]:
    """Each name as it is written, and in capitals."""
    return {} if os.environ.get("PYTHON_DOTENV_DISABLED") == "1" else _read(os.getcwd())


def unloaded() -> dict[str, str]:
    """What only `.env` has. The environment wins."""
    get = os.environ.get
    return {name: text for name, text in env_file().items() if not (get(name) or get(name.upper()))}


@cache
def _read(folder: str) -> dict[str, str]:
    path = Path(folder, ".env")
    if not path.is_file():
        return {}
    data = path.read_bytes()
    try:
        text = decode(data)
    except ValueError as error:
        raise SystemExit(f"Cannot read .env: {error}. Save it as UTF-8.") from None
    is_unicode = b"\0" in data or data.endswith(text.encode())
    found: dict[str, str] = {}
    for name, value in dotenv_values(stream=io.StringIO(text, newline=None)).items():
        if value and name.upper() not in found:
            found[name] = found[name.upper()] = value
            if not (is_unicode or value.isascii()):
                logger.warning("the letters in %s are guessed. Save .env as UTF-8.", name)
    return found
