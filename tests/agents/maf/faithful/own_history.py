"""A history provider with storage of its own, which keeps a session's state too."""

from collections import defaultdict

from agent_framework import HistoryProvider, Message

from app.faithful._cast import member, refund
from app.oracle import Approve, Ask, Call, ran

ROWS = defaultdict(list)


class Archive(HistoryProvider):
    async def get_messages(self, session_id, **_):
        rows = ROWS[session_id]
        is_long = any(row.text == "Sum it up" for row in rows)
        return [Message("user", ["A summary"])] if is_long else list(rows)

    async def save_messages(self, session_id, messages, *, state, **_):
        state["messages"] = state.get("messages", 0) + 1
        ran("save", number=state["messages"], texts=[m.text for m in messages if m.text])
        ROWS[session_id] += messages


def build_agent():
    return member("clerk", tools=[refund], context_providers=[Archive("archive")])


CONVERSATION = [
    Ask("I am Ana", "Hello."),
    Ask("Who am I?", "A stranger.", user="ben"),
    Ask("Refund me", Call("refund", {"amount": 5})),
    Approve("Paid."),
    Ask("Who am I?", "Ana."),
]
