"""A conversation on Agent Framework alone: a session, resumed with approval responses."""

from agent_framework import Message

from app.worker import Pause, Paused


class Conversation:
    def __init__(self, module, user, session_id):
        self._agent = module.build_agent()
        self._session = self._agent.create_session()

    async def ask(self, prompt, context):
        stream = self._agent.run(prompt, session=self._session, stream=True)
        async for _ in stream:
            pass
        response = await stream.get_final_response()
        if requests := response.user_input_requests:
            calls = ((request.function_call, request) for request in requests)
            return Paused(Pause(call.name, call.parse_arguments(), r) for call, r in calls)
        if response.value is not None:
            return response.value
        return next((message.text for message in reversed(response.messages) if message.text), "")

    async def answer(self, decisions, context):
        responses = []
        for pause, decision in decisions:
            assert "arguments" not in decision, "Agent Framework cannot edit a call"
            responses.append(pause.handle.to_function_approval_response(decision["approved"]))
        return await self.ask(Message("user", responses), context)
