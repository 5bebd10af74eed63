from agent_framework import WorkflowBuilder

from app.faithful import review_in_harness
from app.server import Caller
from app.server.adapters.contract import ExternalTool
from app.server.core.events import Answers, Prompt
from app.server.turns.values import TurnRequest


def extend(app):
    @app.post("/client/{session}")
    async def with_a_tool_of_the_client(session: str, results: dict[str, str]):
        pick = ExternalTool("pick", "Pick one.", {"type": "object", "properties": {}})
        given = Answers(results=results) if results else Prompt.of("Pick")
        request = TurnRequest(given, client_tools=[pick])
        record = await app.state.server.turns.start(Caller("ana"), session, "-", request).result()
        return record.text, [call.tool for call in record.client_calls]


def build_agent():
    return WorkflowBuilder(start_executor=review_in_harness.build_agent()).build()
