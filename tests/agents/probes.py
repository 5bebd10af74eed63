"""Tool bodies that tests steer. Each framework's probe.py offers them beside the starter tools."""

import asyncio
import hashlib
import ipaddress
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path
from uuid import UUID

from pydantic import BaseModel

from app.server import current_turn


def _mark(path: str) -> None:
    with open(path, "a") as file:
        file.write("ran\n")


async def touch(path: str) -> str:
    """Add a line to a file: an outside effect that can be counted."""
    _mark(path)
    return "touched"


async def spend(path: str) -> str:
    """Like touch, but each probe.py makes it need approval."""
    _mark(path)
    return "spent"


async def explode() -> str:
    """Fail inside a library."""
    ipaddress.ip_address("secret-in-exception")
    return "no error"


async def correct() -> str:
    """Tell the model what is wrong with its call."""
    raise ValueError("Write the day as YYYY-MM-DD.")


def block(path: str) -> str:
    """Touch the file, block until it is removed, then write to the session's state."""
    _mark(path)
    deadline = time.monotonic() + 120
    while Path(path).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    current_turn().state["count"] = current_turn().state.get("count", 0) + 100
    return "unblocked"


async def stubborn(path: str) -> str:
    """Touch the file, then wait until it is removed, ignoring cancellation."""
    _mark(path)
    deadline = time.monotonic() + 120
    while Path(path).exists() and time.monotonic() < deadline:
        try:
            await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            continue
    return "gave in"


def count() -> str:
    """Count calls in the server's own session state. It is sync, so it runs in a thread."""
    state = current_turn().state
    state["count"] = state.get("count", 0) + 1
    return f"count={state['count']}"


async def token_digest() -> str:
    """Prove that the caller's token arrived, without putting it in the history."""
    return hashlib.sha256((current_turn().token or "").encode()).hexdigest()


async def store_a_set() -> str:
    """Write a value that is not JSON."""
    current_turn().state["bad"] = {1}
    return "stored"


class Order(BaseModel):
    number: int
    paid: bool = False
    status: str = "cancelled"


async def find_order() -> dict:
    """Return values that are not JSON, and an object with fields at their defaults."""
    return {
        "order": Order(number=7),
        "due": date(2031, 5, 17),
        "total": Decimal("12.50"),
        "reference": UUID("5f0c7d1e-8a42-4b6b-9c3d-2e1f0a9b8c7d"),
        "tags": {"fragile"},
    }


def misbehave(how: str) -> str:
    """Raise one of the two exceptions that asyncio cannot carry out of a thread."""
    raise {"exit": SystemExit, "stop": StopIteration}[how]("secret-in-exception")


async def leave(in_task: bool) -> str:
    """Call sys.exit(), here or in a task of its own."""
    if in_task:
        await asyncio.create_task(leave(False))
    sys.exit("secret-in-exception")


def exit_if_asked(hook: str) -> None:
    if current_turn().context.get("exit") == hook:
        sys.exit("secret-in-exception")


def file_sizes() -> str:
    """Measure the prompt's files."""
    return str([len(file.data) for file in current_turn().files])


def export(name: str, hexadecimal: str, tell: bool) -> str:
    """Give the user a file."""
    note = current_turn().attach(name, bytes.fromhex(hexadecimal))
    return note if tell else "exported"


def report(times: int) -> str:
    """Report progress from a thread."""
    for number in range(times):
        current_turn().progress(f"step {number} of report")
    return "reported"


async def report_async(times: int) -> str:
    """Report progress while another call runs."""
    for number in range(times):
        await asyncio.sleep(0.01)
        current_turn().progress(f"step {number} of report_async")
    return "reported"


PLAIN = [
    export,
    file_sizes,
    find_order,
    report,
    report_async,
    misbehave,
    leave,
    touch,
    explode,
    correct,
    block,
    stubborn,
    count,
    token_digest,
    store_a_set,
]
