"""Each framework on SQLite: stored fixtures, approvals across processes, and recovery."""

import json
import zlib

import pytest

from app.server.cli.sessions.archive import export_session, import_session
from app.server.stores.contract import Key
from tests.conformance.steps import answers, notes, runs, unwrapped, use
from tests.harness import FRAMEWORKS, Call, error_code, new_id, render
from tests.harness.stores import store_variables
from tests.stores.make_fixtures import FIRST, FIXTURES, NOTE, PAUSED
from tests.stores.storage import with_store, write


class Site:
    """Two processes on one file. The second recovers what it cannot read."""

    def __init__(self, framework, serve):
        self.framework, self.variables = framework, store_variables("sqlite")
        project = render(framework, "sqlite").with_agent("probe")
        self.strict = serve(project, **self.variables)
        self.recovering = serve(project, **self.variables, AGENT_ON_UNREADABLE_STATE="recover")

    def do(self, work):
        return with_store("sqlite", self.variables, work)

    def load_fixture(self, framework):
        """Returns the id of a new session that is a copy of the framework's fixture."""
        fields = json.loads((FIXTURES / f"{framework}.jsonl").read_text())
        fields["session_id"] = new_id()
        self.do(lambda store: import_session(store, json.dumps(fields)))
        return fields["session_id"]

    def exported(self, session):
        return json.loads(self.do(lambda store: export_session(store, Key("local", session))))

    def replace_part(self, session, name, data):
        head = self.exported(session)["head"].encode()
        self.do(lambda store: write(store, Key("local", session), head, put={name: data}))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=pytest.mark.xdist_group(f"stored-{name}")) for name in FRAMEWORKS
    ],
)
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
    site.replace_part(session, "snapshot/2", b'{"format":2,"crc32":%d}\n{}' % zlib.crc32(b"{}"))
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
