"""Adds tools to an agent's, as an extra does."""

from dataclasses import replace

from app.server.turns.values import Feature


def offer(app, *tools):
    class Offering(Feature):
        async def prepare(self, session, prepared):
            return replace(prepared, tools=[*prepared.tools, *tools])

    app.state.server.add(Offering(), app)
