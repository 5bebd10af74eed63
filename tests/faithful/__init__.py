"""The oracle: an agent does on the server what it does on its bare framework.

To add an agent, write tests/agents/<framework>/faithful/<name>.py with `build_agent()` and:

    from app.oracle import Approve, Ask, Call, Deny, To, ran    # see project/oracle.py

    def refund(amount: int) -> str:
        ran("refund", amount=amount)                            # every tool notes its runs

    CONVERSATION = [                                            # more: CONVERSATION_<ANYTHING>
        Ask("Refund me", Call("refund", {"amount": 5})),        # a prompt, then the model's steps
        Approve("Refunded."),                                   # or Deny, Respond, Answers
        Ask("A slogan", To("WRITER", "Draft"), To("EDITOR", "Final"), user="ben"),
    ]

The file may also set REQUIRES (packages), CREATE_APP (keyword arguments), SETTINGS (such as
{"stream_text": "checked"}), IGNORE (patterns of text that varies between runs) and `extend(app)`.
The tests read CONVERSATION*, REQUIRES and IGNORE without importing the file, so these may use only
app.oracle's names and the file's literal constants. A file whose name starts with _ is no agent,
and bare.py holds a conversation as the framework's own guides do (see project/worker.py).
BARE names another such file. A prompt that is a dict is sent as `input`.

test_oracle.py plays each conversation on both sides. For each turn it compares the model's
requests, the tools' runs, the pauses and the output. Other tests in this folder share its server:

    @on("adk")                                                  # or `pytestmark = on("adk")`
    def test_something(site):
        chat = site.chat("name")                                # a new user, in a new session
        chat.ask("Refund me", Call("refund", {"amount": 5}))    # or stream, or post for errors
        chat.answer(Approve("Done.", arguments={"amount": 1}))
        chat.reply, chat.questions, chat.runs, chat.transcript()
        site.chat("name", user=chat.user)                       # that user's next session
        site.refusal("other")                                   # its StartupError's message
"""

import pytest

from tests.faithful.project.oracle import Answers, Approve, Ask, Call, Delay, Deny, Respond, To
from tests.harness import FRAMEWORKS

__all__ = ["Answers", "Approve", "Ask", "Call", "Delay", "Deny", "Respond", "To", "group", "on"]


def group(framework):
    """Keeps a framework's tests in one process, which starts its server once."""
    return pytest.mark.xdist_group(f"faithful-{framework}")


def on(*frameworks):
    """Runs a test on the `site` of these frameworks, or of all."""
    chosen = [pytest.param(name, marks=group(name)) for name in frameworks or FRAMEWORKS]
    return pytest.mark.parametrize("framework", chosen)
