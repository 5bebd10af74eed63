"""A conversation on Agent Framework alone: a session, resumed with responses to its requests.

An agent file sets STREAM if its middleware is for streams, and `respond(data, decision)` if its
workflow makes requests. A workflow is built anew for each prompt, or it would repeat the history.
"""

from agent_framework import Content, Message, WorkflowAgent

from app.worker import Pause, Paused


class Conversation:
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
