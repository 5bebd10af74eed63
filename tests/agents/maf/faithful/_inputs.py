"""A workflow that takes no messages, on Agent Framework alone: one instance for the session.

An agent file sets INPUT to the class that an object becomes.
"""

from agent_framework import AgentResponse

from app.worker import Pause, Paused


class Conversation:
    def __init__(self, module, user, session_id):
        self._module, self._workflow = module, module.build_agent()

    async def ask(self, prompt, context):
        return await self._run(prompt if isinstance(prompt, str) else self._module.INPUT(**prompt))

    async def answer(self, decisions, context):
        return await self._run(responses={p.handle: said["answer"] for p, said in decisions})

    async def _run(self, *message, **options):
        result = await self._workflow.run(*message, **options)
        if asked := result.get_request_info_events():
            return Paused(
                Pause("request", each.data, each.request_id, "question") for each in asked
            )
        output = result.get_outputs()[-1]
        return output.text if isinstance(output, AgentResponse) else output
