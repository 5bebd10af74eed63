"""A conversation on Agent Framework alone: a session, resumed with responses to its requests.

An agent file sets STREAM if its middleware is for streams, and `respond(data, decision)` if its
workflow makes requests. A workflow is built anew for each prompt, or it would repeat the history.
FUNCTIONAL is the file's functional workflow, if it serves one.
"""

from agent_framework import Content, Message, WorkflowAgent

from app.worker import Pause, Paused


class Functional:
    """A functional workflow starts from its top after each answer, and needs all of them again."""

    def __init__(self, definition):
        self._definition = definition

    async def ask(self, prompt, context):
        self._flow, self._responses = self._definition.build(), {}
        return self._ending(await self._flow.run(prompt))

    async def answer(self, decisions, context):
        self._responses |= {pause.handle: decision["answer"] for pause, decision in decisions}
        return self._ending(await self._flow.run(responses=self._responses))

    def _ending(self, result):
        if asked := result.get_request_info_events():
            return Paused(Pause("request_info", {}, each.request_id, "question") for each in asked)
        return result.get_outputs()[-1]


class Conversation:
    def __new__(cls, module, user, session_id):
        built = getattr(module, "FUNCTIONAL", None)
        return Functional(built) if built else super().__new__(cls)

    def __init__(self, module, user, session_id):
        self._module = module
        self._agent = module.build_agent()
        self._session = self._agent.create_session()

    async def ask(self, prompt, context):
        if isinstance(self._agent, WorkflowAgent):
            self._agent = self._module.build_agent()
        return await self._run(prompt, self._session, context)

    async def answer(self, decisions, context):
        responses = [self._response(pause.handle, decision) for pause, decision in decisions]
        role = "tool" if responses[0].type == "function_result" else "user"
        # A workflow takes nothing but the responses, so no history may be loaded for it.
        session = None if isinstance(self._agent, WorkflowAgent) else self._session
        return await self._run(Message(role, responses), session, context)

    def _response(self, request, decision):
        assert "arguments" not in decision, "Agent Framework cannot edit a call"
        if request.function_call:
            return request.to_function_approval_response(decision["approved"])
        if request.name != "request_info":
            return Content.from_function_result(request.call_id, result=decision["answer"])
        result = self._module.respond(request.arguments["request_event"]["data"], decision)
        return Content("function_result", call_id=request.call_id, result=result)

    async def _run(self, messages, session, context):
        stream = getattr(self._module, "STREAM", False)
        started = self._agent.run(
            messages, session=session, stream=stream, function_invocation_kwargs=context
        )
        response = await (started.get_final_response() if stream else started)
        contents = (content for message in response.messages for content in message.contents)
        if requests := [c for c in contents if c.user_input_request or c.name == "request_info"]:
            return Paused(map(_pause, requests))
        if response.value is not None:
            return response.value
        said = [m.text for m in response.messages if m.role == "assistant" and m.text]
        return "\n\n".join(said if getattr(self._module, "ALL_ANSWER", False) else said[-1:])


def _pause(request):
    if call := request.function_call:
        return Pause(call.name, call.parse_arguments(), request)
    return Pause(request.name, {}, request, "question")
