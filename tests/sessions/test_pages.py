"""`GET /sessions/{id}` in pages of turns."""

import pytest

from app.server import Caller
from app.server.adapters.contract import Outcome
from app.server.core.events import Answers, Decision, ToolCall
from app.server.sessions.erasure import erase
from app.server.stores.contract import Key
from app.server.turns.values import TurnRequest
from tests.harness import error_code
from tests.harness.stores import store_variables
from tests.stores.remembering import replica
from tests.stores.storage import CLASSES


@pytest.fixture
async def one(request):
    kind = getattr(request, "param", "memory")
    async with replica(
        kind, store_variables(kind) | {"AGENT_SQLITE_SYNCHRONOUS": "normal"}
    ) as made:
        yield made


async def talk(one, turns, session="a"):
    for _ in range(turns):
        await one.turn(lambda _: None, "local", session)


async def read(one, path="a", **query):
    return (await one.request("GET", f"/sessions/{path}", params=query)).json()


def turns_of(page):
    return [message["turn"] for message in page["messages"]]


@pytest.mark.parametrize("one", CLASSES, indirect=True)
async def test_a_page_reads_the_same_at_ten_times_the_turns(one):
    costs, store_read = [], one.store.read

    async def counted(key, names):
        costs[-1].append(len(names))
        return await store_read(key, names)

    for added, last in ((4, 4), (36, 40)):
        await talk(one, added)
        costs.append([])
        one.store.read = counted
        newest, oldest = await read(one, limit=2), await read(one, limit=2, before=3)
        one.store.read = store_read
        assert (turns_of(newest), newest["next"]) == ([last - 1, last], last - 1)
        assert (turns_of(oldest), oldest["next"]) == ([1, 2], None)
    assert costs[0] == costs[1]


@pytest.mark.parametrize("limit", [1, 2, 3, 200])
async def test_the_pages_make_up_the_whole(one, limit):
    """With dropped exchanges, and calls that an approver changed in the turn after theirs."""

    async def pause(run):
        if isinstance(run.input, Answers):
            run.reply.result("1", "paid")
            return Outcome([])
        return Outcome([], [ToolCall("1", "pay", {"sum": 9})])

    async def approve(amount):
        [approval] = (await read(one))["approvals"]
        answers = Answers({approval["id"]: Decision(True, arguments={"sum": amount})}, {})
        await one.server.turns.start(Caller("local"), "a", "-", TurnRequest(answers)).result()

    await talk(one, 1)
    one.run, one.parameters = pause, lambda _: {}
    for amount in (1, 2):
        completed = (await read(one))["turn"]
        for _ in range(4):  # each drops the pause before it
            await one.turn(None, "local", "a", parent=completed)
        await approve(amount)
    await talk(one, 1)
    whole, pages = await read(one), [await read(one, limit=limit)]
    while before := pages[0]["next"]:
        pages.insert(0, await read(one, limit=limit, before=before))
    assert [message for page in pages for message in page["messages"]] == whole["messages"]
    calls = [call for message in whole["messages"] for call in message.get("tool_calls", ())]
    assert [call["arguments"]["sum"] for call in calls] == [1, 2, 9]
    assert "next" not in whole and len(pages) == -(-6 // limit)
    assert [turn for page in pages for turn in page["turns"]] == whole["turns"]
    paged = dict.fromkeys(("messages", "turns", "next"))
    for page in pages:
        assert page | paged == whole | paged


async def test_before_alone_beyond_the_end_and_for_an_id_like_a_route(one):
    await talk(one, 3, "a/stream")
    assert turns_of(await read(one, "a%2Fstream", before=3)) == [1, 2]
    assert turns_of(await read(one, "a%2Fstream", before=10**30, limit=1)) == [3]


@pytest.mark.parametrize("query", ["limit=0", "limit=201", "before=0", "before=x", "before=2"])
async def test_a_bad_page_is_refused(one, query):
    await talk(one, 2)
    async with one.server.sessions.hold(Key("local", "a")) as session:
        await erase(session, [2])
        await session.save({}, release=True)
    await talk(one, 1)
    assert error_code(await one.request("GET", f"/sessions/a?{query}")) == (400, "invalid_request")
    assert turns_of(await read(one, limit=2)) == [1, 3]
