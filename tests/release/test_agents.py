"""A second agent is added while a replica of the last release still runs."""

import json

import pytest

from tests.harness import Call, error_code, new_id, render
from tests.harness.stores import store_variables
from tests.release.projects import SECOND, released_project

pytestmark = pytest.mark.xdist_group("release-agents")
KEY = {"Authorization": "Bearer key-of-local"}
TWO_AGENTS = '''
import os

from strands import Agent, tool

from app.model import get_model
from app.server import current_turn


@tool
def own_name() -> str:
    """Who you are."""
    return current_turn().agent


def build_billing():
    return Agent(model=get_model(), system_prompt="You bill.", tools=[own_name])


AGENTS = {"support": build_agent, "billing": build_billing}
app = create_app({name: AGENTS[name] for name in os.environ["ORDER"].split()})
'''


def test_with_strands_no_session_changes_hands(serve, model):
    project = render(store="sqlite").edited(
        "app/main.py", "app = create_app(build_agent)", TWO_AGENTS
    )
    store = store_variables("sqlite")
    old = serve(released_project(SECOND, "strands", "sqlite"), AGENT_KEY_PREFIX="key-of-", **store)
    new = serve(project, ORDER="support billing", **store)
    old.http.headers.update(KEY)
    released, support, billing = (new_id() for _ in range(3))

    def is_billed(server, session):
        server.ask(prompt := model.script(), session)
        return model.asked(prompt)[0].texts("system")[0].startswith("You bill.")

    def chat(*arguments, said=""):
        return project.run("chat", "--url", new.url, *arguments, input=said)

    old.ask(model.script(), released)
    assert error_code(new.post("Hi", released, agent="billing")) == (409, "wrong_agent")
    new.ask(model.script(), support)
    prompt = model.script(Call("own_name", {}))
    assert "[-> billing]" in chat("--agent", "billing", "--session", billing, said=prompt).stdout
    for name, problem in (("nobody", "It has: support, billing"), ("support", "belongs to")):
        refused = chat("--agent", name, "--session", billing)
        assert (refused.returncode, problem in refused.stdout) == (1, True)

    assert error_code(old.post("Hi", billing)) == (409, "session_incompatible")
    assert old.http.patch(f"/sessions/{billing}", json={"title": "Mine"}).status_code == 409
    assert [is_billed(each, s) for s in (released, support) for each in (new, old)] == [False] * 4

    exported, moved = project.run("sessions", "export", **store).stdout, store_variables("sqlite")
    assert project.run("sessions", "import", input=exported, **moved).returncode == 0
    assert (
        json.loads(project.run("sessions", "show", billing, **moved).stdout)["agent"] == "billing"
    )
    new.restart(ORDER="billing support", **moved)
    sessions = (released, support, billing, new_id())
    assert [is_billed(new, session) for session in sessions] == [False, False, True, True]
