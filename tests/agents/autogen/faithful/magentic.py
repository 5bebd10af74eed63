"""Magentic-One plans each prompt afresh."""

from autogen_agentchat.teams import MagenticOneGroupChat

from app.faithful._parts import agent, refund
from app.model import get_model
from app.oracle import Approve, Ask, Call

WORK = {
    "is_request_satisfied": {"reason": "", "answer": False},
    "is_in_loop": {"reason": "", "answer": False},
    "is_progress_being_made": {"reason": "", "answer": True},
    "next_speaker": {"reason": "", "answer": "clerk"},
    "instruction_or_question": {"reason": "", "answer": "Pay five."},
}
DONE = {"is_request_satisfied": {"reason": "Paid.", "answer": True}}


def build_agent():
    return MagenticOneGroupChat([agent("clerk", refund)], get_model())


CONVERSATION = [
    Ask("Refund me", "Facts.", "A plan.", WORK, Call("refund", {"amount": 5})),
    Approve("Paid.", WORK | DONE, "You have five back."),
    Ask("Once more", "New facts.", "A new plan.", WORK, "Paid already.", WORK | DONE, "No."),
]
