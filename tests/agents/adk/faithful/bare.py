"""A conversation on ADK alone: an InMemoryRunner, resumed with function responses."""

from functools import cache

from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App
from google.adk.runners import InMemoryRunner
from google.genai import types

from app.worker import Pause, Paused

CONFIRMATION = "adk_request_confirmation"


@cache
def runner_of(module):
    """One for all sessions, as its services hold what a user's sessions share."""
    built = module.build_agent()
    app = built if isinstance(built, App) else App(name="app", root_agent=built)
    runner = InMemoryRunner(app=app)
    runner.auto_create_session = True
    return runner


class Conversation:
    def __init__(self, module, user, session_id):
        self._runner = runner_of(module)
        self._ids = {"user_id": user, "session_id": session_id}

    async def ask(self, prompt, context):
        return await self._run([types.Part(text=prompt)])

    async def answer(self, decisions, context):
        parts = []
        for pause, decision in decisions:
            assert "arguments" not in decision, "ADK cannot edit a call"
            confirmed = {"confirmed": decision["approved"]}
            response = types.FunctionResponse(
                id=pause.handle, name=CONFIRMATION, response=confirmed
            )
            parts.append(types.Part(function_response=response))
        return await self._run(parts)

    async def _run(self, parts):
        output, pauses = "", Paused()
        async for event in self._runner.run_async(
            **self._ids,
            new_message=types.Content(role="user", parts=parts),
            run_config=RunConfig(streaming_mode=StreamingMode.SSE),
        ):
            for call in event.get_function_calls():
                if call.name == CONFIRMATION:
                    gated = call.args["originalFunctionCall"]
                    pauses.append(Pause(gated["name"], gated.get("args", {}), call.id))
            if event.is_final_response() and event.content:
                said = (part.text or "" for part in event.content.parts or () if not part.thought)
                output = "".join(said) or output
        return pauses or output
