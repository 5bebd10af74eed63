"""What outlives a session or its turns, seen through the protocols of a real server."""

import base64
import json

import pytest

from app.server.cli.sessions.archive import export_session, import_session
from app.server.core.settings import Settings
from app.server.sessions import transcript
from app.server.sessions.repository import Sessions
from app.server.sessions.views import EXPIRED
from app.server.stores.agentcore.manifests import place_of
from app.server.stores.cache import Cache
from app.server.stores.contract import POINTERS, Key
from tests.conformance.steps import answers
from tests.harness import Call, error_code, new_id, render
from tests.harness.faults import Blocked
from tests.harness.stores import store_variables
from tests.stores.storage import with_store, write

pytestmark = pytest.mark.xdist_group("leftovers")
FILE = {"name": "a.txt", "media_type": "text/plain", "data": base64.b64encode(b"tea").decode()}


@pytest.fixture(scope="module")
def server(serve_module):
    protocols = ("responses", "chat-completions", "ag-ui")
    project = render("langgraph", "agentcore", protocols=protocols).with_agent("probe")
    # With no cache, a turn reads its snapshot from the store.
    settings = {"AGENT_CACHE_MAX_BYTES": 1, "FOUNDRY_AGENT_SESSION_ID": "sandbox"}
    return serve_module(project, **store_variables("agentcore"), **settings)


def expire(server, session, *names):
    """As the service does, which leaves the manifest naming them."""

    async def work(store):
        manifest = await store._load(place := place_of(Key("local", session)))
        for name, events in manifest.parts.items():
            if name.startswith(names):
                store.memory.delete(place.aside("parts"), events)

    with_store("agentcore", server.variables, work)


def respond(server, prompt, headers=None, **fields):
    reply = server.http.post("/v1/responses", json={"input": prompt, **fields}, headers=headers)
    assert reply.is_success, reply.text
    return reply.json()


def connect(server, session):
    body = {"threadId": session, "runId": "run", "messages": [], "tools": [], "context": []}
    lines = server.http.post("/ag-ui/connect", json=body).text.splitlines()
    return {e["type"]: e for e in (json.loads(x[6:]) for x in lines if x.startswith("data: "))}


def test_the_turns_that_have_not_expired_are_read(server, model):
    session = new_id()
    prompts = [model.script() for _ in range(3)]
    first, _, last = (respond(server, prompt, conversation=session) for prompt in prompts)
    assert "warnings" not in server.session(session).json()
    expire(server, session, "turn/1", "snapshot/1")
    read = server.session(session).json()
    assert [m["content"] for m in read["messages"] if m["role"] == "user"] == prompts[1:]
    items = server.http.get(f"/v1/responses/{last['id']}/input_items").json()
    assert (read["warnings"], items["warnings"], len(items["data"])) == ([EXPIRED], [EXPIRED], 3)
    assert server.http.get(f"/v1/responses/{first['id']}").status_code == 404
    events = connect(server, session)
    assert events["MESSAGES_SNAPSHOT"]["messages"][0]["content"] == prompts[1]
    assert events["CUSTOM"]["value"]["code"] == "turns_expired"

    async def move(store):
        await import_session(store, line)
        return await transcript.of_session(await Sessions(Settings(), store, Cache(0, 0)).read(key))

    key = Key("local", session)
    line = with_store("agentcore", server.variables, lambda store: export_session(store, key))
    assert with_store("sqlite", store_variables("sqlite"), move).items() <= read.items()
    expire(server, session, "snapshot/3")
    assert EXPIRED in server.ask(following := model.script(), session)["warnings"]
    assert model.prompts_seen(following) == [*prompts[1:], following]


def test_an_exchange_whose_pause_and_file_have_expired(server, model):
    server.ask("Read this.", session := new_id(), files=[FILE])
    paused = server.ask(model.script(Call("clear_notes"), "Done."), session)
    server.ask(None, session, approvals=answers(paused))
    path = f"/files/{server.session(session).json()['messages'][0]['files'][0]['id']}"
    expire(server, session, "turn/1", "turn/2", "file/")
    roles = ["assistant", "tool", "assistant"]
    assert [m["role"] for m in server.session(session).json()["messages"]] == roles
    assert [m["role"] for m in connect(server, session)["MESSAGES_SNAPSHOT"]["messages"]] == roles
    assert "expired" in server.session(session, suffix=path).json()["error"]["message"]
    server.ask(model.script(), session, files=[FILE])
    assert server.session(session, suffix=path).content == b"tea"


def test_a_gap_after_a_turn_that_remains_is_damage(server, model):
    session = new_id()
    for _ in range(3):
        server.ask(model.script(), session)
    expire(server, session, "turn/2")
    assert error_code(server.session(session))[1] == "session_corrupt"


@pytest.mark.parametrize("kind", ["memory", "sqlite", "postgres", "redis"])
async def test_a_missing_turn_is_damage_on_the_other_stores(start):
    one, key = await start(), Key("local", "chat")
    for _ in range(2):
        await one.turn(lambda _: None, user=key.user, session=key.session_id)
    await write(one.store, key, await one.store.head(key), drop=["turn/1"])
    assert error_code(await one.request("GET", "/sessions/chat"))[1] == "session_corrupt"


def test_a_deleted_session_leaves_no_pointer(server, model):
    def pointers():
        rows = with_store(
            "agentcore", server.variables, lambda s: s.page("local", 99, None, POINTERS)
        )
        return {row.session_id.partition(":")[0] for row in rows}

    def chat(*prompts):
        messages = [{"role": "user", "content": prompt} for prompt in prompts]
        return server.http.post("/v1/chat/completions", json={"model": "m", "messages": messages})

    refused = model.script(*[Blocked()] * 3)
    assert chat(refused).is_error
    session = chat(refused, model.script()).headers["X-Session-Id"]
    respond(server, model.script(), {"x-agent-response-id": "caresp_1"}, conversation="other")
    assert pointers() == {"refused", "replays", "caresp_1"}
    assert server.session("other", "DELETE").status_code == 204
    assert pointers() == {"refused", "replays"}
    assert server.session(session, "DELETE").status_code == 204
    assert pointers() == set()
