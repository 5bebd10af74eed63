"""AutoGen's default limits end a job in silence, so the server's limit takes their place."""

import sys
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import MagenticOneGroupChat

from app.server.adapters.autogen.agents import is_a

ROUNDS_CHOSEN = {"max_tool_iterations", "tool_call_summary_format", "tool_call_summary_formatter"}


def lift_default_limits(node: Any, in_team: bool) -> None:
    """A member's round of tool calls ends only its turn to speak, so that default stays."""
    if (chosen := vars(node).get("chosen_options")) is None:
        return
    if is_a(node, MagenticOneGroupChat) and "max_turns" not in chosen:
        node._max_turns = None
    if is_a(node, AssistantAgent) and not (in_team or chosen & ROUNDS_CHOSEN):
        answers_with_result = "reflect_on_tool_use" in chosen and not node._reflect_on_tool_use
        if not answers_with_result:
            node._max_tool_iterations = sys.maxsize
