"""A manager plans, has its plan reviewed, and directs a member."""

from agent_framework.orchestrations import MagenticBuilder

from app.faithful._cast import member
from app.oracle import Approve, Ask, Respond, To

REQUIRES = ["agent-framework-orchestrations"]
GO_ON = {
    "is_request_satisfied": {"reason": "-", "answer": False},
    "is_in_loop": {"reason": "-", "answer": False},
    "is_progress_being_made": {"reason": "-", "answer": True},
    "next_speaker": {"reason": "-", "answer": "coder"},
    "instruction_or_question": {"reason": "-", "answer": "Add them"},
}


def build_agent():
    return (
        MagenticBuilder(
            participants=[member("coder")], manager_agent=member("manager"), enable_plan_review=True
        )
        .build()
        .as_agent()
    )


def respond(data, decision):
    return data.revise(decision["answer"]) if "answer" in decision else data.approve()


CONVERSATION = [
    Ask("Two and two", To("MANAGER", "Facts", "Guess")),
    Respond("Compute it", To("MANAGER", "More facts", "Compute")),
    Approve(
        To(
            "MANAGER",
            GO_ON,
            GO_ON | {"is_request_satisfied": {"reason": "-", "answer": True}},
            "It is four",
        ),
        To("CODER", "4"),
    ),
]
