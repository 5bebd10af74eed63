"""A context class of the owner's, which tools change and the instructions read."""

from dataclasses import dataclass, field
from datetime import date

from agents import Agent, RunContextWrapper, function_tool

from app.model import get_model
from app.oracle import Approve, Ask, Call, ran


@dataclass
class Booking:
    user: str
    currency: str
    seat: str = "none"
    days: list[date] = field(default_factory=list)
    clients: dict = field(default_factory=lambda: {frozenset("a"): object()})


CREATE_APP = {"context": lambda turn: Booking(turn.user, turn.context.get("currency", "USD"))}


@function_tool
def pick_seat(ctx: RunContextWrapper[Booking], seat: str) -> str:
    """Choose a seat."""
    ctx.context.seat = seat
    ctx.context.days.append(date(2030, 5, 17))
    return "Chosen."


@function_tool(needs_approval=True)
def pay(ctx: RunContextWrapper[Booking]) -> str:
    """Pay for the seat."""
    ran("pay", seat=ctx.context.seat, month=ctx.context.days[0].month)
    return "Paid."


@function_tool(is_enabled=lambda ctx, agent: ctx.context.currency == "EUR")
def reclaim_vat() -> str:
    """Reclaim the tax."""
    return "Reclaimed."


def instructions(ctx: RunContextWrapper[Booking], agent: Agent) -> str:
    booking = ctx.context
    return f"You serve {booking.user}, who pays in {booking.currency}: seat {booking.seat}."


def build_agent():
    cashier = Agent[Booking]("Cashier", instructions=instructions, model=get_model(), tools=[pay])
    tools = [pick_seat, pay, reclaim_vat, cashier.as_tool("cashier", "Takes payments.")]
    return Agent[Booking]("Desk", instructions=instructions, model=get_model(), tools=tools)


CONVERSATION = [
    Ask("A window seat", Call("pick_seat", {"seat": "14C"}), "14C.", context={"currency": "EUR"}),
    Ask("Which seat is mine?", "None yet.", user="ben"),
]
CONVERSATION_PAUSED = [
    Ask("Book 2A", Call("pick_seat", {"seat": "2A"}), Call("pay")),
    Approve(Call("cashier", {"input": "Once more"}), Call("pay")),
    Approve("Taken.", "Paid twice."),
]
