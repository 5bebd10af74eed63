import pytest

from tests.harness import Call, new_id, render

pytestmark = pytest.mark.xdist_group("extras-memory")


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("openai-agents", "sqlite", extras=("memory",))
    return serve_module(project, AGENT_AUTH="header", AGENT_USER_HEADER="X-User")


@pytest.fixture
def call(server, model):
    def call(user, tool, **arguments):
        reply = server.ask(model.script(Call(tool, arguments)), headers={"X-User": user})
        return reply["tool_calls"][0]["result"]

    return call


def test_a_fact_reaches_the_users_other_sessions_and_no_other_user(server, call):
    ana, ben = new_id(), new_id()
    for fact in ("Keeps two parrots.", "Lives in Oslo.", "lives  in oslo."):
        assert call(ana, "remember", fact=fact) == "Remembered."
    assert call(ana, "recall", query="parrot") == "- Keeps two parrots."
    assert "parrots" not in call(ben, "recall", query="parrots")
    assert len(server.http.get("/memory", headers={"X-User": ana}).json()["items"]) == 2
