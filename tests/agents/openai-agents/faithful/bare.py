"""A conversation on the Agents SDK alone: a session, the last agent, and a RunState to resume."""

import json
from inspect import isfunction, signature

from agents import Runner, SQLiteSession

from app.worker import Pause, Paused


class Conversation:
    def __init__(self, module, user, session_id):
        given = module.build_agent
        self._agent = given if "prompt" in signature(given).parameters else given()
        self._session = SQLiteSession(session_id)

    async def ask(self, prompt, context):
        if isfunction(self._agent):
            return getattr(result := await self._agent(prompt), "final_output", result)
        return await self._run(prompt, context=context)

    async def answer(self, decisions, context):
        for pause, decision in decisions:
            assert "arguments" not in decision, "the SDK cannot edit a call"
            if decision["approved"]:
                self._state.approve(pause.handle)
            else:
                self._state.reject(pause.handle, rejection_message=decision.get("reason"))
        return await self._run(self._state)

    async def _run(self, given, **options):
        result = Runner.run_streamed(self._agent, given, session=self._session, **options)
        async for _ in result.stream_events():
            pass
        if result.interruptions:
            self._state = result.to_state()
            return Paused(Pause(i.name, json.loads(i.arguments), i) for i in result.interruptions)
        self._agent = result.last_agent
        return result.final_output
