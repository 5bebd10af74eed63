"""The tools of every framework's agents, and what the model does with them."""

import asyncio
import os
from dataclasses import dataclass
from datetime import date

from app.server import current_turn

RUNS = []
"""Each outside effect."""
SAVED = []
"""The text of each entry that the turn's log holds."""


def has_saved(text):
    return any(text in entry or "may have run" in entry for entry in SAVED)


async def until_saved(text):
    """Fixes the order of parallel steps."""
    for _ in range(1000):  # after which the order is wrong, and a test says so
        if has_saved(text):
            return
        await asyncio.sleep(0.005)


def write(label):
    RUNS.append(label)
    turn = current_turn()
    turn.state.setdefault("log", []).append(label)
    turn.shared["log"] = [*turn.shared.get("log", []), label]
    return f"{label} has ended"


async def work(label: str, after: str) -> str:
    """Write to the state, once the call labelled `after` has been saved."""
    await until_saved(after and f"{after} has ended")
    return write(label)


def block(label: str) -> str:
    """On a thread, write to the state, the memory and a file."""
    turn = current_turn()
    turn.memory.put(f"{label} was here", value={"n": 1}, key=label)
    turn.memory.delete(turn.memory.put("A slip").id)
    return write(label) + turn.attach("report.txt", f"By {label}")


@dataclass
class Order:
    due: date
    tags: set[str]


async def find(label: str) -> dict:
    """Return what is not JSON."""
    RUNS.append(label)
    return {"order": Order(date(2031, 5, 17), {"fragile"})}


async def fail(label: str) -> str:
    """Write, then raise."""
    write(label)
    raise ValueError("Write the day as YYYY-MM-DD.")


async def spend(label: str) -> str:
    """Needs approval."""
    return write(label)


class Basket:
    """What `context=` makes."""

    def __init__(self):
        self.labels = []

    def add(self, label):
        self.labels.append(label)
        return f"The basket has {self.labels}."


async def stamp():
    """For a hook or a node."""
    return await current_turn().step("stamp", lambda: RUNS.append("stamp") or {"at": 7})


PLAIN = [work, block, find, fail]
NAMES = ["work", "block", "find", "fail", "spend", "keep", "consult", "remember", "stamp"]
NAMES += ["hand", "helper", "shop_sell"]
MCP = [[("shop_sell", {"label": "mcp"})]] if os.environ.get("AGENT_MCP_CONFIG") else []


def call(tool, label, **more):
    return tool, {"label": label, **more}


PLANS = {
    "lead": [
        [call("work", "slow", after="fast"), call("work", "fast", after="")],
        [call("keep", "first")],
        [call("block", "thread")],
        [("remember", {"fact": "Likes figs"})],
        *MCP,
        [call("find", "order")],
        [call("fail", "mistake")],
        [("helper", {"task": "Help"})],
        [call("consult", "advice")],
        [call("keep", "second")],
    ],
    "helper": [[call("work", "helping", after="")]],
    "advisor": [[call("work", "advising", after="")]],
    "front": [[call("keep", "first")], [("handoff", {})]],
    "back": [[call("keep", "second")]],
    "left": [[call("work", "left", after="")]],
    "right": [[call("work", "right", after="")]],
    "plain": [],
    "coder": [],
    "threaded": [[call("block", "thread")]],
    "asker": [[call("keep", "first")], [call("ask", "sure")]],
    "payer": [[call("spend", "pay")], [call("keep", "paid")]],
}
"""By an agent's role: the calls of each of its replies. The last reply is text."""
GATES = {("left", 0): "right has ended", ("right", 1): "left has ended", ("left", 1): "right-done"}
"""A reply that waits until the log has some text."""
