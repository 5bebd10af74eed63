"""A graph that takes no messages, on LangGraph alone. TEXT_KEY is where a prompt goes."""

from langgraph.types import Command

from app.faithful import bare
from app.worker import Paused


class Conversation(bare.Conversation):
    def __init__(self, module, user, session_id):
        super().__init__(module, user, session_id)
        self._key = getattr(module, "TEXT_KEY", None)

    async def ask(self, prompt, context):
        is_text = self._key and isinstance(prompt, str)
        return await self._run({self._key: prompt} if is_text else prompt, context)

    async def answer(self, decisions, context):
        [(pause, decision), *_] = decisions
        if pause.handle is None and "answer" in decision:
            return await self._run(Command(update=decision["answer"]), context)
        return await super().answer(decisions, context)

    async def _run(self, given, context):
        output = await self._graph.ainvoke(given, self._config)
        state = await self._graph.aget_state(self._config)
        if state.interrupts:
            return Paused(pause for each in state.interrupts for pause in bare._pauses(each))
        if state.next:
            return Paused([bare.Pause("interrupt", state.next, kind="question")])
        return output
