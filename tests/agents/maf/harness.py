"""A harness agent with its default todo list, mode and file memory, and a provider of its own."""

import json

from agent_framework import ContextProvider, create_harness_agent, tool

from app import probes
from app.model import get_model
from app.server import current_turn
from app.tools import add_note, clear_notes, list_notes, whoami

TOOLS = [add_note, list_notes, clear_notes, whoami, *probes.PLAIN]
TOOLS.append(tool(probes.spend, approval_mode="always_require"))


class Visits(ContextProvider):
    """Tells the model `visits=<runs in this session> context=<the request's, as JSON>`."""

    async def before_run(self, *, agent, session, context, state):
        state["count"] = state.get("count", 0) + 1
        seen = f"visits={state['count']} context={json.dumps(current_turn().context)}"
        context.extend_instructions(self.source_id, seen)


def build_agent():
    return create_harness_agent(
        get_model(),
        name="Planner",
        agent_instructions="You are under test.",
        tools=TOOLS,
        context_providers=[Visits("visits")],
        auto_approval_rules=[lambda call: call.parse_arguments().get("path", "").endswith("-ok")],
        disable_web_search=True,
    )
