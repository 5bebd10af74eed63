"""A conversation on ADK alone: an InMemoryRunner, resumed with function responses."""

import json
from copy import deepcopy
from functools import cache

from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps import App
from google.adk.runners import InMemoryRunner
from google.genai import types

from app.worker import Pause, Paused

CONFIRMATION = "adk_request_confirmation"
QUESTIONS = ("adk_request_input", "get_user_choice")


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
        self._is_json = getattr(module, "ANSWERS_IN_JSON", False)
        self._ids = {"user_id": user, "session_id": session_id}
        self._is_new = True

    async def ask(self, prompt, context):
        if context and self._is_new:
            sessions, app = self._runner.session_service, self._runner.app_name
            await sessions.create_session(app_name=app, state=deepcopy(context), **self._ids)
        self._is_new = False
        return await self._run([types.Part(text=prompt)])

    async def answer(self, decisions, context):
        parts = []
        for pause, decision in decisions:
            assert "arguments" not in decision, "ADK cannot edit a call"
            call, confirms = pause.handle
            if confirms:
                fields = {"confirmed": decision["approved"], "payload": decision.get("answer")}
            else:
                fields = {"result": decision["answer"]}
            response = types.FunctionResponse(id=call.id, name=call.name, response=fields)
            parts.append(types.Part(function_response=response))
        return await self._run(parts)

    async def _run(self, parts):
        output, pauses = "", Paused()
        async for event in self._runner.run_async(
            **self._ids,
            new_message=types.Content(role="user", parts=parts),
            run_config=RunConfig(streaming_mode=StreamingMode.SSE),
        ):
            if not event.partial:
                pauses += filter(None, map(pause_of, event.get_function_calls()))
            if event.output is not None:
                output = event.output
            elif event.is_final_response() and event.content:
                said = (part.text or "" for part in event.content.parts or () if not part.thought)
                output = "".join(said) or output
        return pauses or (json.loads(output) if self._is_json else output)


def pause_of(call):
    if call.name == CONFIRMATION:
        gated = call.args["originalFunctionCall"]
        kind = "question" if "payload" in call.args["toolConfirmation"] else "approval"
        return Pause(gated["name"], gated.get("args", {}), (call, True), kind)
    if call.id.startswith("wf_tool_confirmation:"):
        step = call.args["payload"]
        return Pause(step["tool_name"], step["args"], (call, True))
    if call.name in QUESTIONS:
        return Pause(call.name, call.args, (call, False), "question")
    return None
