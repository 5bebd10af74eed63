"""Strands: an agent holds its conversation, so each turn builds one and loads a snapshot."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from strands import Agent
from strands.interrupt import Interrupt
from strands.types.exceptions import MaxTokensReachedException, SessionException

from app.server.adapters.contract import (
    ExternalTool,
    Outcome,
    Run,
    Setup,
    refuse_name_clash,
)
from app.server.adapters.strands import agents, hooks, pauses, snapshots
from app.server.adapters.tool_calls import (
    acknowledgement,
)
from app.server.errors import ApiError, UnreadableStateError
from app.server.events import Prompt

ROOT = "/"
LOST_PAUSE = (
    "The turn was not saved: an agent paused for an approval that could not be passed on. Give "
    "such an agent to its parent with as_tool(), instead of calling it from a function."
)


class StrandsAdapter:
    framework = "strands"

    def __init__(self, build_agent: Callable[[], Agent], setup: Setup) -> None:
        self._build_agent = build_agent
        # Kept, because an MCPClient disconnects when its last agent goes.
        self._sample = agents.checked(build_agent)
        hooks.hook_agents()

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        """Strands takes - and _ in a name for the same character."""
        taken = {name.replace("-", "_") for name in self._sample.tool_names}
        refuse_name_clash([replace(t, name=t.name.replace("-", "_")) for t in tools], taken)

    def parameters(self, tool: str) -> dict[str, Any] | None:
        for agent in self._sample, *(helper.agent for _, helper in agents.helpers(self._sample)):
            if found := agent.tool_registry.registry.get(tool):
                return dict(found.tool_spec["inputSchema"]["json"])
        return None

    async def run(self, run: Run) -> Outcome:
        agent = self._build_agent()
        scope = hooks.Scope(run, agent)
        hooks.SCOPE.set(scope)
        helpers = dict(agents.helpers(agent))
        scope.helpers = [tool.agent for tool in helpers.values()]
        kept = {path: tool.agent for path, tool in helpers.items() if tool._preserve_context}
        kept[ROOT] = agent
        for each in (agent, *scope.helpers):
            scope.adopt(each)
        prompt = await _load(kept, run)
        _extend(agent, run)
        interrupts: Sequence[Interrupt] = ()
        try:
            with suppress(MaxTokensReachedException):  # the reply ends there, as in the history
                interrupts = await _stream(agent, prompt, run)
        finally:
            agent.cancel()  # after a failure, this stops a model client that reads in a thread
        if scope.error:
            raise scope.error
        if not interrupts and any(each._interrupt_state.activated for each in scope.agents):
            raise ApiError("turn_failed", LOST_PAUSE)
        saved = {path: await snapshots.dump(each) for path, each in kept.items()}
        return pauses.outcome(saved, interrupts, scope.calls)


async def _load(kept: dict[str, Agent], run: Run) -> Any:
    """Put the session into the agents, and return the first one's input."""
    if run.state is None:
        snapshots.seed(kept[ROOT], run)
    try:
        if run.state is not None:
            saved = run.state["agents"]
            for path in {ROOT} | (kept.keys() & saved.keys()):
                await snapshots.load(kept[path], saved[path], run)
        if isinstance(run.input, Prompt):
            return [snapshots.message("user", run.input.text)]
        responses = pauses.responses(run)
    except (LookupError, TypeError, ValueError, AttributeError, SessionException) as error:
        raise UnreadableStateError("its state is not a Strands conversation") from error
    for name, call in run.state["pauses"].items():
        if name == call:  # shown as a call, but no tool will give its result
            run.reply.result(call, acknowledgement(run.answers.decisions[call]))
    return responses


def _extend(agent: Agent, run: Run) -> None:
    for tool in run.tools:
        agent.tool_registry.register_tool(pauses.as_tool(tool))
    if run.instructions:
        blocks: Any = [*(agent.system_prompt_content or ()), {"text": run.instructions}]
        plain = all(block.keys() == {"text"} for block in blocks)  # else it has cache points
        agent.system_prompt = "\n\n".join(block["text"] for block in blocks) if plain else blocks


async def _stream(agent: Agent, prompt: Any, run: Run) -> Sequence[Interrupt]:
    events: Any = agent.stream_async(prompt)
    spoke = False  # since the last tool call
    async with aclosing(events):
        async for event in events:
            if "data" in event:
                run.reply.say(event["data"])
                if not spoke:  # send it now: Strands reads buffered chunks without yielding
                    await asyncio.sleep(0)
                spoke = True
            elif "message" in event:
                for block in event["message"]["content"]:
                    if "toolUse" in block:
                        spoke = False
                        run.reply.call(hooks.call_of(block["toolUse"]))
                    elif "toolResult" in block:
                        run.reply.result(*hooks.result_of(block["toolResult"]))
            elif "result" in event:
                result = event["result"]
    if not spoke and result.stop_reason == "end_turn":  # a hook wrote the reply
        run.reply.say("".join(block.get("text", "") for block in result.message["content"]))
    return result.interrupts or ()
