"""Each framework on SQLite: stored fixtures, bytes, other replicas, and recovery."""

import json
import zlib

import pytest

from app.server.cli.sessions.archive import export_session, import_session
from app.server.sessions.envelope import FORMAT
from app.server.sessions.formats import Head, decode
from app.server.stores.contract import Key
from benchmarks.storage import ALLOWED_WRITE, STORED_TURNS, TURN_BYTES, Conversation
from tests.conformance.steps import answers, notes, runs, unwrapped, use
from tests.harness import FRAMEWORKS, Call, error_code, new_id, render
from tests.harness.stores import store_variables
from tests.release.projects import RELEASES, released_project
from tests.stores.make_fixtures import BETWEEN, FIRST, FIXTURES, NOTE, PAUSED
from tests.stores.storage import with_store, write

WINDOW = 5
EACH_FRAMEWORK = [
    pytest.param(name, marks=pytest.mark.xdist_group(f"stored-{name}")) for name in FRAMEWORKS
]
FOLDERS = ["format-1", "format-2"]


class Site:
    """Two processes on one file. The second recovers what it cannot read, and has a short window."""

    def __init__(self, framework, serve):
        self.framework, self.variables = framework, store_variables("sqlite")
        project = render(framework, "sqlite", protocols=("responses",)).with_agent("probe")
        self.strict = serve(project, **self.variables)
        settings = {"AGENT_ON_UNREADABLE_STATE": "recover", "AGENT_HISTORY_TURNS": WINDOW}
        self.recovering = serve(project, **self.variables, **settings)

    def do(self, work):
        return with_store("sqlite", self.variables, work)

    def load_fixture(self, framework, folder="", session=None):
        """Returns the id of a new session that is a copy of the framework's fixture."""
        fields = json.loads((FIXTURES / folder / f"{framework}.jsonl").read_text())
        fields["session_id"] = session or new_id()
        self.do(lambda store: import_session(store, json.dumps(fields)))
        return fields["session_id"]

    def exported(self, session):
        return json.loads(self.do(lambda store: export_session(store, Key("local", session))))

    def head(self, session):
        return decode(Head, self.exported(session)["head"].encode())

    def replace_part(self, session, name, data):
        head = self.exported(session)["head"].encode()
        self.do(lambda store: write(store, Key("local", session), head, put={name: data}))


@pytest.fixture(scope="module", params=EACH_FRAMEWORK)
def site(request, serve_module):
    site = Site(request.param, serve_module)
    yield site
    site.strict.kill()
    site.recovering.kill()


@pytest.mark.parametrize(("approved", "left"), [(True, []), (False, [NOTE])])
def test_the_stored_fixture_goes_on(site, model, approved, left):
    server, session = site.strict, site.load_fixture(site.framework)
    waiting = server.session(session).json()
    assert [approval["tool"] for approval in waiting["approvals"]] == ["clear_notes"]
    reply = server.ask(None, session, approvals=answers(waiting, approved), expect_turn=3)
    assert reply["status"] == "completed"
    seen = model.saw(PAUSED)
    assert [role for role, _ in seen] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
        "assistant",
        "tool",
    ]
    assert [unwrapped(text) for _, text in seen[:5]] == [FIRST, "", "Saved.", "Noted.", PAUSED]
    assert notes(server, model, session) == left


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_fixtures_pause_and_checkpoints_go_on_in_todays_format(site, model, folder):
    server = site.strict
    session = site.load_fixture(site.framework, folder, site.framework)  # which its ids name
    assert bool(site.head(session).stretches) == (folder == "format-2")
    third = json.loads(site.exported(session)["parts"]["turn/3"].partition("\n")[2])
    server.ask(None, session, approvals=answers(server.session(session).json(), False))
    assert model.asked(PAUSED)[-1].texts("user") == [FIRST, *BETWEEN, PAUSED]
    assert notes(server, model, session) == [NOTE]

    body = {"input": model.script(), "previous_response_id": third["notes"]["responses"]["id"]}
    server.http.post("/responses", json=body).raise_for_status()
    assert model.asked(body["input"])[-1].texts("user") == [FIRST, *BETWEEN[:2], body["input"]]
    head = site.head(session)
    assert head.checkpoints[head.turn].base == 3
    assert head.size == sum(
        len(part.encode(errors="surrogateescape"))
        for part in site.exported(session)["parts"].values()
    )
    server.session(session, "DELETE").raise_for_status()


def test_a_turn_with_a_full_window_writes_about_what_it_added(site, model):
    talk = Conversation(site.recovering, model, "/invocations", word_length=100)
    # These are enough for a whole snapshot to be among the writes.
    assert 2 * TURN_BYTES < talk.written_per_turn(WINDOW, 3 * WINDOW) <= ALLOWED_WRITE
    assert model.asked(talk.prompts[-1])[-1].texts("user") == talk.prompts[-WINDOW:]


def test_a_chain_stores_at_most_three_times_its_text_and_another_replica_reads_it(site, model):
    talk = Conversation(site.strict, model, "/responses", word_length=500)
    assert 1 < talk.stored(STORED_TURNS) / (STORED_TURNS * TURN_BYTES) <= 3
    talk.server = site.recovering
    talk.talk(1)
    assert model.asked(talk.prompts[-1])[-1].texts("user") == talk.prompts[-WINDOW:]


@pytest.mark.parametrize("site", EACH_FRAMEWORK[:1], indirect=True)
def test_the_first_release_refuses_todays_sessions_and_harms_none(site, model, serve):
    """It stops at the head, which is the same for every framework."""
    project = released_project(RELEASES[0], "strands", "sqlite", ("chat-page",))
    old = serve(project, **site.variables, AGENT_KEY_PREFIX="key-of-")
    old.http.headers["Authorization"] = "Bearer key-of-local"
    session, own = new_id(), new_id()
    for name in (session, own):
        old.ask(BETWEEN[0], name)
    paused = site.strict.ask(prompt := model.script(Call("clear_notes", {})), session)
    before, refused = site.exported(session), (409, "session_incompatible")

    assert error_code(old.post("Hello", session)) == refused
    assert error_code(old.post(None, session, approvals=answers(paused))) == refused
    assert error_code(old.session(session)) == refused
    reply = old.http.post("/responses", json={"input": "Hello", "conversation": session})
    assert reply.json()["error"]["code"] == refused[1]
    message = {"id": "1", "role": "user", "content": "Hello"}
    body = {"threadId": session, "runId": "r", "messages": [message]}
    assert refused[1] in old.http.post("/ag-ui", json=body).text
    listed = {each["session_id"]: each for each in old.http.get("/sessions").json()["sessions"]}
    assert listed[session]["title"] == "(unreadable)"
    assert old.ask("Its own go on.", own)["turn"] == 2
    moved = json.dumps(before | {"session_id": new_id()})
    imported = old.project.run("sessions", "import", input=moved, **site.variables)
    assert (imported.returncode, "newer server" in imported.stderr) == (1, True)

    assert site.exported(session) == before
    assert site.strict.ask(None, session, approvals=answers(paused))["turn"] == 3
    assert model.asked(prompt)[-1].texts("user") == [BETWEEN[0], prompt]
    assert old.session(session, "DELETE").status_code == 204
    assert site.do(lambda store: store.read(Key("local", session), list(before["parts"]))) == {}


def test_another_replica_answers_an_approval(site, model, tmp_path):
    session, spent = new_id(), tmp_path / "spent"
    paused = site.strict.ask(model.script(Call("spend", {"path": str(spent)})), session)
    assert runs(spent) == 0
    assert site.recovering.ask(None, session, approvals=answers(paused))["status"] == "completed"
    again = site.strict.post(None, session, approvals=answers(paused))
    assert error_code(again) == (409, "approval_used")
    assert runs(spent) == 1


@pytest.mark.parametrize("fault", ["damaged", "another framework's"])
def test_unreadable_state_is_refused_or_recovered(site, model, fault):
    if fault == "damaged":
        session, expected = site.load_fixture(site.framework), (500, "session_corrupt")
        snapshot = site.exported(session)["parts"]["snapshot/2"]
        site.replace_part(session, "snapshot/2", snapshot.replace("oat", "cat").encode())
    else:
        other = FRAMEWORKS[FRAMEWORKS.index(site.framework) - 1]
        session, expected = site.load_fixture(other), (409, "session_incompatible")
    before, prompt = site.exported(session), model.script()
    assert error_code(site.strict.post(prompt, session)) == expected
    # The paused call cannot be run without its state.
    answer = answers(site.strict.session(session).json())
    assert error_code(site.recovering.post(None, session, approvals=answer)) == expected
    assert site.exported(session) == before

    reply = site.recovering.ask(prompt, session)
    assert reply["turn"] == 3
    assert "could not be read" in reply["warnings"][0]
    seen = model.saw(prompt)
    assert seen[:2] == [("user", FIRST), ("assistant", "Noted.")]
    assert " ".join(text for _, text in seen[2:]).split() == f"{PAUSED} {prompt}".split()
    assert not site.strict.ask("It is an ordinary session again.", session).get("warnings")
    assert notes(site.strict, model, session) == []
    assert site.exported(session)["parts"]["snapshot/2"] == before["parts"]["snapshot/2"]
    assert site.strict.session(session, "DELETE").status_code == 204
    assert site.do(lambda store: store.read(Key("local", session), list(before["parts"]))) == {}


def test_a_newer_format_is_left_untouched_even_when_recovering(site):
    session = site.load_fixture(site.framework)
    site.replace_part(
        session, "snapshot/2", b'{"format":%d,"crc32":%d}\n{}' % (FORMAT + 1, zlib.crc32(b"{}"))
    )
    before = site.exported(session)
    assert error_code(site.recovering.post("Hello", session)) == (409, "session_incompatible")
    assert site.exported(session) == before


def test_an_approval_is_answered_after_the_process_that_paused_was_killed(site, model):
    """Last, as it ends a server. The other one has never seen this session."""
    session = new_id()
    use(site.strict, model, session, "add_note", text="doomed")
    paused = site.strict.ask(prompt := model.script(Call("clear_notes", {})), session)
    site.strict.kill()
    assert site.recovering.ask(None, session, approvals=answers(paused))["turn"] == 3
    assert unwrapped(model.saw(prompt)[-1][1]) == "Cleared."
    assert notes(site.recovering, model, session) == []
