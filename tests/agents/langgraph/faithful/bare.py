"""A conversation on LangGraph alone: a checkpointer and a thread, resumed with a Command.

An agent file sets SYNC if its guide calls `invoke` and it cannot run under `ainvoke`.
"""

import asyncio
from collections import defaultdict
from functools import cache

from langgraph.channels import LastValue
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
        self._sync = getattr(module, "SYNC", False)
        self._config = {"configurable": {"thread_id": f"{user}/{session_id}"}}

    async def ask(self, prompt, context):
        earlier = []
        if isinstance(self._graph.channels["messages"], LastValue):
            earlier = self._graph.get_state(self._config).values.get("messages", [])
        messages = [*earlier, {"role": "user", "content": prompt}]
        return await self._run({"messages": messages}, context)

    async def answer(self, decisions, context):
        resume, reviews = {}, defaultdict(list)
        for pause, decision in decisions:
            if pause.handle is None:
                said = [("user", decision["answer"])] if "answer" in decision else []
                return await self._run(
                    Command(update={"messages": said}) if said else None, context
                )
            if pause.tool == "interrupt":
                resume[pause.handle] = decision.get("answer", decision["approved"])
            else:
                reviews[pause.handle].append(_review(pause, decision))
        for (interrupt, batched), made in reviews.items():
            resume[interrupt] = {"decisions": made} if batched else made[0]
        return await self._run(Command(resume=resume), context)

    async def _run(self, given, context):
        if context is None and self._graph.context_schema:
            context = {}  # the schema's defaults
        options = {"context": context, "stream_mode": "messages", "subgraphs": True}
        if self._sync:
            await asyncio.to_thread(list, self._graph.stream(given, self._config, **options))
        else:
            async for _ in self._graph.astream(given, self._config, **options):
                pass
        state = await self._graph.aget_state(self._config)
        if state.interrupts:
            return Paused(pause for interrupt in state.interrupts for pause in _pauses(interrupt))
        if state.next:  # a breakpoint
            proposed = getattr(state.values["messages"][-1], "tool_calls", ())
            calls = [Pause(call["name"], call["args"]) for call in proposed]
            return Paused(calls or [Pause("interrupt", state.next, kind="question")])
        structured = state.values.get("structured_response")
        return state.values["messages"][-1].text if structured is None else structured


def _pauses(interrupt):
    value = interrupt.value
    if isinstance(value, dict) and "action_requests" in value:
        kinds = [
            "question" if config["allowed_decisions"] == ["respond"] else "approval"
            for config in value["review_configs"]
        ]
        return [
            Pause(call["name"], call["args"], (interrupt.id, True), kind)
            for call, kind in zip(value["action_requests"], kinds, strict=True)
        ]
    if isinstance(value, dict) and value.get("type") == "tool_approval":
        return [Pause(value["name"], value["args"], (interrupt.id, False))]
    return [Pause("interrupt", value, interrupt.id, "question")]


def _review(pause, decision):
    if not decision["approved"]:
        return {"type": "reject"} | (
            {"message": decision["reason"]} if "reason" in decision else {}
        )
    if "answer" in decision:
        return {"type": "respond", "message": decision["answer"]}
    if "arguments" in decision:
        return {
            "type": "edit",
            "edited_action": {"name": pause.tool, "args": decision["arguments"]},
        }
    return {"type": "approve"}
