"""An app/main.py that exposes the inputs which only protocols and extras give an adapter."""

from dataclasses import asdict, replace

from fastapi import Request

from app.agent import build_agent
from app.server import Caller, create_app
from app.server.adapters.contract import ExternalTool
from app.server.core.events import Answers, Decision, Prompt, TextMessage
from app.server.turns.values import Feature, TurnRequest

SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "more": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["text"],
}


async def shout(arguments):
    if arguments["text"] == "raise":
        raise ValueError("secret-in-exception")
    return f"{arguments['text'].upper()} {sorted(arguments)}"


class Shouting(Feature):
    async def prepare(self, session, prepared):
        tool = ExternalTool("shout", "Shout a text.", SCHEMA, shout)
        return replace(prepared, tools=[*prepared.tools, tool])


app = create_app(build_agent)
server = app.state.server
server.add(Shouting(), app)


@app.post("/turn/{session}")
async def turn(session: str, request: Request):
    body = await request.json()
    body["seed"] = [TextMessage(*message) for message in body.get("seed", ())]
    body["client_tools"] = [
        ExternalTool(n, "In the client.", SCHEMA) for n in body.get("client_tools", ())
    ]
    decisions = {name: Decision(said) for name, said in body.pop("approvals", {}).items()}
    answers = Answers(decisions, body.pop("client_results", {}))
    given = Prompt.of(body.pop("prompt")) if "prompt" in body else answers
    record = await server.turns.start(
        Caller("local"), session, "-", TurnRequest(given, **body)
    ).result()
    return {
        "text": record.text,
        "results": {call.id: result for call, result in record.calls()},
        "approvals": {name: asdict(call) for name, call in record.approvals.items()},
        "client_calls": [asdict(call) for call in record.client_calls],
    }
