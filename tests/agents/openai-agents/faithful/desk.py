"""A context that tools fill in over a conversation, beside what its factory takes from the request."""

import os
import threading
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from agents import Agent, RunContextWrapper, function_tool
from pydantic import BaseModel, SecretStr

from app.model import get_model
from app.oracle import ran

STOCK = {"tea": 9}
os.environ["DESK_SETTING"] = "from-environment"


class Size(StrEnum):
    BIG = "big"


class Line(BaseModel):
    day: date
    count: int = 1


class Basket:
    def __init__(self):
        self.items = []


@dataclass
class Desk:
    token: str
    plan: str | None
    stage: str
    balance: int
    stock: dict
    options: dict
    setting: str
    accounts: list[dict]
    key: str
    keys: list[str] = field(default_factory=list)
    ticket: str | None = None
    header: str = ""
    lines: list[Line] = field(default_factory=list)
    by_number: dict[int, Line] = field(default_factory=dict)
    basket: Basket = field(default_factory=Basket)
    lock: object = field(default_factory=threading.Lock)


async def make_context(turn):
    sent = turn.context
    options = {"api_key": SecretStr(sent.get("key", "")), "tags": set(), "old": 1}
    accounts = [{"pin": "from-vault", "used": False}]
    given = options, os.environ["DESK_SETTING"], accounts, sent.get("product", "")
    return Desk(turn.token, sent.get("plan"), "new", sent.get("paid", 0) + 1, STOCK, *given)


CREATE_APP = {"context": make_context}


@function_tool
def work(ctx: RunContextWrapper[Desk]) -> str:
    """Change fields of every kind."""
    desk = ctx.context
    desk.ticket, desk.stage, desk.plan, desk.balance = "T-1", "open", "changed", 50
    desk.header = f"{desk.token} {desk.options['api_key'].get_secret_value()} {desk.setting}"
    desk.accounts[0]["used"] = True
    desk.keys.append(desk.key)
    desk.token = desk.token.upper()
    desk.lines.append(Line(day=date(2030, 5, 17)))
    desk.by_number[7] = desk.lines[0]
    desk.basket.items.append(Basket())
    desk.basket.items[0].items.append("tea")
    desk.options["tags"].add("urgent")
    desk.options |= {"due": date(2030, 6, 1), "size": Size.BIG}
    del desk.options["old"]
    desk.stock["unsavable"] = desk._scratch = desk.lock = threading.Lock()
    return "Done."


@function_tool
def spoil(ctx: RunContextWrapper[Desk]) -> str:
    """Keep what JSON cannot."""
    ctx.context.ticket = threading.Lock()
    return "Done."


@function_tool(needs_approval=True)
def pay(ctx: RunContextWrapper[Desk]) -> str:
    """Pay."""
    ran("pay", plan=ctx.context.plan)
    ctx.context.stage = "paid"
    return "Paid."


@function_tool
def look(ctx: RunContextWrapper[Desk]) -> str:
    """Note the fields."""
    desk = ctx.context
    plain = ("token", "plan", "stage", "balance", "ticket", "header", "accounts", "keys")
    ran(
        "look",
        **{name: getattr(desk, name) for name in plain},
        months=[line.day.month for line in (*desk.lines, *desk.by_number.values())],
        numbers=list(desk.by_number),
        items=[item for inner in desk.basket.items for item in inner.items],
        options=repr(desk.options),
        is_global=desk.stock is STOCK,
    )
    return "Noted."


def build_agent():
    return Agent("Desk", model=get_model(), tools=[work, spoil, pay, look])
