"""The extra `memory` in a rendered project. tests/stores/test_memory.py has it on every store."""

import pytest

from tests.harness import Call, Fail, error_code, new_id, render

pytestmark = pytest.mark.xdist_group("extras-memory")


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("openai-agents", "sqlite", extras=("memory",))
    variables = {"AGENT_AUTH": "header", "AGENT_USER_HEADER": "X-User", "AGENT_MEMORY_MAX_ITEMS": 3}
    return serve_module(project, **variables)


class User:
    def __init__(self, server, model):
        self.headers = {"X-User": new_id()}
        self._server, self._model = server, model

    def call(self, tool, **arguments):
        """In a new session. Returns the result as the model received it."""
        prompt = self._model.script(Call(tool, arguments))
        self._server.ask(prompt, headers=self.headers)
        return self._model.saw(prompt)[-1][1]

    def items(self):
        return self._server.http.get("/memory", headers=self.headers).json()["items"]

    def texts(self):
        return [item["text"] for item in self.items()]

    def delete(self, suffix=""):
        return self._server.http.delete(f"/memory{suffix}", headers=self.headers)


@pytest.fixture
def ana(server, model):
    return User(server, model)


@pytest.fixture
def ben(server, model):
    return User(server, model)


def test_a_fact_reaches_the_users_other_sessions_and_no_other_user(ana, ben):
    for fact in ("Keeps two parrots.", "lives  in oslo.", "Lives in Oslo."):
        assert ana.call("remember", fact=fact) == "Remembered."
    assert ana.call("recall", query="parrot") == "- Keeps two parrots."
    assert ana.call("recall", query="") == "- Lives in Oslo.\n- Keeps two parrots."
    assert ben.call("recall", query="parrots").startswith("Nothing")
    assert (ana.texts(), ben.texts()) == (["Keeps two parrots.", "Lives in Oslo."], [])


def test_users_erase_their_own_items_and_no_others(server, ana, ben):
    for user, fact in ((ana, "one"), (ana, "two"), (ben, "three")):
        user.call("remember", fact=fact)
    first = f"/{ana.items()[0]['id']}"
    for refused in (ben.delete(first), ana.delete("/"), ana.delete("/%00")):
        assert error_code(refused) == (404, "not_found")
    assert (ana.delete(first).status_code, ana.texts()) == (204, ["two"])
    assert (ana.delete().status_code, ana.texts(), ben.texts()) == (204, [], ["three"])
    assert error_code(server.http.get("/memory")) == (401, "unauthenticated")


def test_the_model_hears_of_a_full_memory_and_of_bad_arguments(ana):
    for fact in "abc":
        ana.call("remember", fact=fact)
    assert "no room" in ana.call("remember", fact="d")
    assert ana.call("remember", fact=" ") == "Error: Give `fact` as text."
    assert ana.texts() == ["a", "b", "c"]


def test_a_failed_turn_writes_nothing_and_a_paused_one_is_saved(server, model, ana):
    failing = model.script(Call("remember", {"fact": "lost"}), Fail())
    assert server.post(failing, headers=ana.headers).status_code == 502
    assert model.saw(failing)[-1] == ("tool", "Remembered.")
    pausing = model.script(Call("remember", {"fact": "kept"}), Call("clear_notes", {}))
    assert server.ask(pausing, headers=ana.headers)["status"] == "paused"
    assert ana.texts() == ["kept"]


def test_no_other_frameworks_bridge_is_rendered(server):
    bridges = server.project.path / "app/server/extras/memory/bridges"
    assert {path.stem for path in bridges.glob("*.py")} - {"openai_agents"} == {"__init__"}
