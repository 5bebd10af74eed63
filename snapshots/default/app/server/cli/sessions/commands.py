"""`agent sessions`: works on the store itself, whether or not a server is running."""

import asyncio
import codecs
import io
import json
import sys
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, TextIO

import typer

from ... import project
from ...core.context import LOCAL_USER
from ...core.errors import ApiError, NoSessionError, StartupError, StoreUnavailableError
from ...core.settings import Settings, load_settings
from ...sessions import transcript, users
from ...sessions.formats import Head, decode
from ...sessions.repository import Sessions
from ...sessions.transcript import iso_time
from ...sessions.views import Session
from ...stores.cache import Cache
from ...stores.contract import SESSIONS, Key, Store, is_valid_id
from .archive import export_session, import_session, subject

commands = typer.Typer(no_args_is_help=True, help="Manage stored sessions.")
Owner = Annotated[str, typer.Option(help="Whose session it is.")]
OnlyUser = Annotated[str | None, typer.Option(help="Default: every user")]
STANDARD = Path("-")


@commands.command("list")
def list_sessions(user: OnlyUser = None) -> None:
    """Print each session's user, id, turn, time, title and any agent, separated by tabs."""

    async def work(store: Store) -> None:
        async for key in _keys(store, user):
            if key.space == SESSIONS and (data := await store.head(key)) is not None:
                head = Head(title="(unreadable)")
                with suppress(ApiError):
                    head = decode(Head, data)
                title = "".join(filter(str.isprintable, head.title))  # no terminal escapes
                fields = (*key.stored, head.turn, iso_time(head.updated_at), title)
                print(*fields, *filter(None, [head.agent]), sep="\t")

    on_store(work)


@commands.command()
def show(session_id: str, user: Owner = LOCAL_USER) -> None:
    """Print a session's transcript as JSON."""

    async def work(store: Store) -> None:
        session = await stored(store, Key(user, session_id))
        agent = {"agent": session.head.agent} if session.head.agent else {}
        shown = {"user": user} | agent | await transcript.of_session(session)
        print(json.dumps(shown, indent=2, ensure_ascii=False))

    on_store(work)


@commands.command()
def delete(session_id: str, user: Owner = LOCAL_USER) -> None:
    """Erase all of a session, and stop its running turn."""

    async def work(store: Store) -> None:
        key = Key(user, session_id)
        if not all(map(is_valid_id, key)) or not await _sessions_in(store).delete(key):
            raise _missing(key)

    on_store(work)


@commands.command("erase-user")
def erase_user(user: str) -> None:
    """Erase all of a user's sessions and their memory, and stop their running turns."""

    async def work(store: Store) -> None:
        erased = is_valid_id(user) and await users.erase_user(_sessions_in(store), user)
        if not erased:
            raise ApiError("not_found", f"Nothing is stored for {user!r}. See: agent sessions list")
        sessions, memory = erased.sessions, " and the user's memory" if erased.memory else ""
        typer.echo(f"Erased {sessions} session{'s' * (sessions != 1)}{memory}.", err=True)

    on_store(work)


@commands.command()
def export(
    file: Annotated[Path, typer.Argument(help="A new file. Default: standard output")] = STANDARD,
    user: OnlyUser = None,
) -> None:
    """Write whole sessions, and any memory of their users, as JSON Lines."""
    counts = Counter({"exported": 0})

    async def work(store: Store) -> None:
        with _writing(file) as output:
            async for key in _keys(store, user):
                # NoSessionError: it has just been deleted.
                with _counting_failure(counts, subject(key)), suppress(NoSessionError):
                    print(await export_session(store, key), file=output)
                    counts["exported"] += 1

    on_store(work)
    _report(counts)


@commands.command("import")
def import_sessions(
    file: Annotated[Path, typer.Argument(help="Default: standard input")] = STANDARD,
) -> None:
    """Add exported sessions. None is overwritten, so it is safe to run again."""
    counts = Counter({"imported": 0})

    async def work(store: Store) -> None:
        with _reading(file) as lines:
            for number, line in enumerate(lines, 1):
                if line := line.strip().lstrip("\ufeff"):
                    with _counting_failure(counts, f"Line {number}"):
                        added = await import_session(store, line)
                        counts["imported" if added else "already there"] += 1

    on_store(work)
    _report(counts)


def on_store(work: Callable[[Store], Awaitable[None]]) -> None:
    async def main() -> None:
        settings = load_settings(Settings)
        store = project.store(settings, Cache(0, 0))
        await store.open()
        try:
            await work(store)
        finally:
            await store.close()

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows has a legacy code page
    try:
        asyncio.run(main())
    except BrokenPipeError:
        raise  # as in `| head`, which Typer ends quietly
    except (StartupError, ApiError, OSError) as error:
        raise SystemExit(str(error)) from None


async def stored(store: Store, key: Key) -> Session:
    if not all(map(is_valid_id, key)) or not (session := await _sessions_in(store).find(key)):
        raise _missing(key)
    return session


def _sessions_in(store: Store) -> Sessions:
    settings = load_settings(Settings)
    return Sessions(settings, store, Cache(0, 0), project.dependents(settings, store))


async def _keys(store: Store, user: str | None) -> AsyncIterator[Key]:
    async for key in store.keys():
        if user in (None, key.user):
            yield key


def _missing(key: Key) -> ApiError:
    message = f"{key.user} has no session {key.session_id!r}. See: agent sessions list"
    return ApiError("not_found", message)


@contextmanager
def _writing(file: Path) -> Iterator[TextIO]:
    if file == STANDARD:
        yield sys.stdout
        return
    file.touch(0o600, exist_ok=False)  # never over an earlier export, or the database
    try:
        with file.open("w", encoding="utf-8", newline="\n") as output:
            yield output
    except BaseException:
        file.unlink()  # half an export would pass for a whole one
        raise


def _reading(file: Path) -> TextIO:
    data = open(sys.stdin.fileno() if file == STANDARD else file, "rb")  # noqa: SIM115
    # Windows PowerShell's `>` writes UTF-16.
    if data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(data, "utf-16", errors="replace")
    return io.TextIOWrapper(data, "utf-8", errors="surrogateescape")  # which no valid id holds


@contextmanager
def _counting_failure(counts: Counter[str], subject: str) -> Iterator[None]:
    """One bad session does not stop the others. A store that is down does."""
    try:
        yield
    except StoreUnavailableError:
        raise
    except ApiError as error:
        typer.echo(f"{subject}: {error}", err=True)
        counts["failed"] += 1


def _report(counts: Counter[str]) -> None:
    typer.echo(", ".join(f"{count} {outcome}" for outcome, count in counts.items()), err=True)
    raise typer.Exit(1 if counts["failed"] else 0)
