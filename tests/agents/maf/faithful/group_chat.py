"""An agent picks who speaks next, and says the last word."""

from agent_framework.orchestrations import GroupChatBuilder

from app.faithful._cast import member
from app.oracle import Ask, To

REQUIRES = ["agent-framework-orchestrations"]


def build_agent():
    team = [member("poet"), member("critic")]
    return (
        GroupChatBuilder(participants=team, orchestrator_agent=member("chair")).build().as_agent()
    )


CONVERSATION = [
    Ask(
        prompt,
        To(
            "CHAIR",
            {"terminate": False, "reason": "Begin", "next_speaker": "poet"},
            {"terminate": False, "reason": "Judge", "next_speaker": "critic"},
            {"terminate": True, "reason": "Done", "final_message": "We have a poem"},
        ),
        To("POET", "Roses"),
        To("CRITIC", "Trite"),
        user=user,
    )
    for prompt, user in [("A poem", "ana"), ("Another", "ana"), ("An ode", "ben")]
]
