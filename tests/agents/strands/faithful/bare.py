"""A conversation on Strands alone: one live agent, resumed with interrupt responses."""

from app.worker import Pause, Paused


class Conversation:
    def __init__(self, module, user, session_id):
        self._agent = module.build_agent()

    async def ask(self, prompt, context):
        async for event in self._agent.stream_async(prompt):
            result = event.get("result")
        if result.stop_reason == "interrupt":
            return Paused(map(self._pause, result.interrupts))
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

    def _pause(self, interrupt):
        """An interrupt names its call only in its id."""
        for message in reversed(self._agent.messages):
            for use in (block["toolUse"] for block in message["content"] if "toolUse" in block):
                if f":before_tool_call:{use['toolUseId']}:" in interrupt.id:
                    return Pause(use["name"], use["input"], interrupt.id)
        return Pause(interrupt.name, interrupt.reason, interrupt.id, "question")
