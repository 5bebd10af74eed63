"""`agent sessions inspect`."""

import json
import re
from typing import Annotated

import typer

from ...cli.sessions.commands import Owner, commands, on_store, stored
from ...core.context import LOCAL_USER
from ...stores.contract import Key, Store

CONTROLS = re.compile("[\x7f-\x9f]")  # which JSON allows, and a terminal may act on


def add_to(cli: typer.Typer) -> None:
    commands.command()(inspect)


def inspect(
    session_id: str,
    turn: Annotated[int, typer.Option(min=1, help="The turn's number.")],
    user: Owner = LOCAL_USER,
    attempt: Annotated[int | None, typer.Option(help="Default: the last at that turn")] = None,
) -> None:
    """Print a turn's steps as JSON: what the model was sent, and what each tool gave."""
    from . import reading
    from .expiry import configured_lifetime

    async def work(store: Store) -> None:
        session = await stored(store, Key(user, session_id))
        shown = await reading.of_turn(session, configured_lifetime(), turn, attempt)
        text = json.dumps(shown, indent=2, ensure_ascii=False)
        print(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text))

    on_store(work)
