"""A main.py for each framework's refunds.py. Its agent gates only `spend`."""

from app.agent import build_agent
from app.server import create_app


def by_amount(arguments):
    return "manager" if arguments["amount"] > 100 else None


RULES = {"refund": by_amount, "spend": "manager", "haggle?": "manager"}
app = create_app(build_agent, approvers=RULES)
