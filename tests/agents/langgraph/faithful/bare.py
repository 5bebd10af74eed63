"""A conversation on LangGraph alone: a checkpointer and a thread, resumed with a Command."""

from collections import defaultdict
from functools import cache

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from app.worker import Pause, Paused


@cache
def graph_of(module):
    """One for all threads, as its store holds what they share."""
    return module.build_agent().copy({"checkpointer": InMemorySaver()})


class Conversation:
    def __init__(self, module, user, session_id):
        self._graph = graph_of(module)
        self._config = {"configurable": {"thread_id": f"{user}/{session_id}"}}

    async def ask(self, prompt, context):
        return await self._run({"messages": [{"role": "user", "content": prompt}]}, context)

    async def answer(self, decisions, context):
        resume, reviews = {}, defaultdict(list)
        for pause, decision in decisions:
            if pause.kind == "question":
                resume[pause.handle] = decision.get("answer", decision["approved"])
            else:
                reviews[pause.handle].append(_review(pause, decision))
        resume |= {interrupt: {"decisions": made} for interrupt, made in reviews.items()}
        return await self._run(Command(resume=resume), context)

    async def _run(self, given, context):
        options = {"context": context, "stream_mode": "messages", "subgraphs": True}
        async for _ in self._graph.astream(given, self._config, **options):
            pass
        state = await self._graph.aget_state(self._config)
        if state.interrupts:
            return Paused(pause for interrupt in state.interrupts for pause in _pauses(interrupt))
        structured = state.values.get("structured_response")
        return state.values["messages"][-1].text if structured is None else structured


def _pauses(interrupt):
    value = interrupt.value
    if isinstance(value, dict) and "action_requests" in value:
        return [
            Pause(call["name"], call["args"], interrupt.id) for call in value["action_requests"]
        ]
    return [Pause("interrupt", value, interrupt.id, "question")]


def _review(pause, decision):
    if not decision["approved"]:
        return {"type": "reject"} | (
            {"message": decision["reason"]} if "reason" in decision else {}
        )
    if "arguments" in decision:
        return {
            "type": "edit",
            "edited_action": {"name": pause.tool, "args": decision["arguments"]},
        }
    return {"type": "approve"}
