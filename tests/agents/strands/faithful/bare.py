"""A conversation on Strands alone: one live agent or team, resumed with interrupt responses."""

import asyncio
from inspect import isfunction, signature

from strands import Agent
from strands.agent import AgentResult
from strands.multiagent import Swarm

from app.worker import Pause, Paused


class Conversation:
    def __init__(self, module, user, session_id):
        given = module.build_agent
        self._root = given() if isfunction(given) and not signature(given).parameters else given
        self._uses = {}

    async def ask(self, prompt, context):
        if isfunction(self._root):
            result = await asyncio.to_thread(self._root, prompt)
            return str(result).strip() if isinstance(result, AgentResult) else result
        async for event in self._root.stream_async(prompt, invocation_state=context):
            self._note_calls(event)
            result = event.get("result")
        if isinstance(self._root, Agent):
            await self._root.shutdown_async()  # as `agent(prompt)` does, for its memory's writes
        if result.interrupts:
            return Paused(map(self._pause, result.interrupts))
        if not isinstance(self._root, Agent):
            assert result.status.value == "completed", result
            ran = result.node_history if isinstance(self._root, Swarm) else result.execution_order
            result = result.results[ran[-1].node_id].get_agent_results()[-1]
        if result.structured_output is not None:
            return result.structured_output
        return "".join(block.get("text", "") for block in result.message["content"])

    async def answer(self, decisions, context):
        responses = []
        for pause, decision in decisions:
            assert "arguments" not in decision, "Strands cannot edit a call"
            response = decision.get("answer", decision["approved"])
            responses.append(
                {"interruptResponse": {"interruptId": pause.handle, "response": response}}
            )
        return await self.ask(responses, context)

    def _note_calls(self, event):
        """Those of nodes and helpers come wrapped."""
        for inner in event.get("event"), event.get("tool_stream_event", {}).get("data"):
            if isinstance(inner, dict):
                self._note_calls(inner)
        if isinstance(message := event.get("message"), dict):
            for use in (block["toolUse"] for block in message["content"] if "toolUse" in block):
                self._uses[use["toolUseId"]] = use

    def _pause(self, interrupt):
        """An interrupt names its call only in its id."""
        if interrupt.name == "strands:human-in-the-loop":
            use = self._uses[interrupt.id.split(":")[-2]]
            return Pause(use["name"], use["input"], interrupt.id)
        return Pause(interrupt.name, interrupt.reason, interrupt.id, "question")
