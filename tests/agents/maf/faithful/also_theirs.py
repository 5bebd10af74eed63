"""An agent that a route of the owner's runs too, with its own history and the loop's default."""

from agent_framework import AgentLoopMiddleware, AgentSession, FileHistoryProvider

from app.faithful._cast import member

AGENT = member(
    "clerk",
    context_providers=[FileHistoryProvider("their-history")],
    middleware=[AgentLoopMiddleware(lambda last_result, **_: "DONE" not in last_result.text)],
)


def build_agent():
    return AGENT


def extend(app):
    @app.post("/theirs")
    async def theirs(prompt: str) -> None:
        await AGENT.run(prompt, session=AgentSession(session_id="theirs"))
