"""`run_turn` from inside a turn, in a script, where it also starts the server."""

import asyncio

import pytest
from fastapi import FastAPI

from app.server import ApiError, run_turn
from tests.turns.in_process import keep_checkpoints, make_server


async def from_a_tool(session):
    app = FastAPI()
    app.state.server = server = make_server()
    outer, replies = server.agent.adapter.run, []

    async def run(turn):
        if turn.input.text == "outer":
            replies.append(await run_turn(app, "inner", session_id=session))
        return await outer(turn)

    server.agent.adapter.run = run
    await asyncio.wait_for(run_turn(app, "outer", session_id="own"), 10)
    return replies[0]


async def test_a_tool_can_run_a_turn_of_another_session():
    assert (await from_a_tool("other"))["session_id"] == "other"


async def test_a_tool_does_not_wait_for_the_session_that_it_holds():
    with pytest.raises(ApiError, match="another session_id"):
        await from_a_tool("own")


async def test_it_goes_on_from_an_earlier_turn():
    app = FastAPI()
    app.state.server = server = make_server()
    keep_checkpoints(server, 10)
    plain, histories = server.agent.adapter.run, []

    async def run(turn):
        histories.append(list(turn.state or ()))
        return await plain(turn)

    server.agent.adapter.run = run
    for prompt, from_turn in (("one", None), ("two", None), ("other", 1), ("next", None)):
        await run_turn(app, prompt, session_id="a", from_turn=from_turn)
    assert histories[2:] == [["one"], ["one", "other"]]
