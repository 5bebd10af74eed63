"""Puts the scripted model in the place of every provider, for the rest of the process's life."""

import os

from . import credentials, redirect
from .conversation import Script
from .server import start

ADDRESS = "_AGENT_SCRIPTED_MODEL"
"""The variable that has each worker `divert` too."""


def go_offline(script: Script) -> None:
    """Call it before the owner's code is imported. The model stays, for what is sent at exit."""
    url, _ = start(script)
    os.environ.update(credentials.variables(url) | {ADDRESS: url})
    divert()


def divert() -> None:
    redirect.install(os.environ[ADDRESS])
    credentials.install()
