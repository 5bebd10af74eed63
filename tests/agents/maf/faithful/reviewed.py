"""A person reviews the writer's draft before the editor, whose tool needs approval, gets it."""

from agent_framework.orchestrations import AgentRequestInfoResponse, SequentialBuilder

from app.faithful._cast import member, refund
from app.oracle import Approve, Ask, Call, Deny, Respond, To

REQUIRES = ["agent-framework-orchestrations"]


def build_agent():
    builder = SequentialBuilder(participants=[member("writer"), member("editor", tools=[refund])])
    return builder.with_request_info(agents=["writer"]).build().as_agent()


def respond(data, decision):
    return AgentRequestInfoResponse.from_strings(
        [decision["answer"]] if "answer" in decision else []
    )


CONVERSATION = [
    Ask("An apology", To("WRITER", "Oops")),
    Respond("Be formal", To("WRITER", "We regret it")),
    Approve(To("EDITOR", Call("refund", {"amount": 5}))),
    Deny(To("EDITOR", "We regret it deeply"), reason="Not today"),
]
