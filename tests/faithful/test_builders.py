"""An agent is the same however create_app is given it, and beside others of its framework."""

from functools import partial
from types import SimpleNamespace

import pytest

from tests.faithful import Ask, Call, on
from tests.faithful.comparison import differences

TURNS = [
    Ask("Is it wet in Oslo?", Call("weather", {"city": "Oslo"}), "It rains."),
    Ask("Who is there?", "Only you.", user="ben"),
    Ask("Thanks", "You are welcome."),
]
BUILT_FOR_EACH_TURN = ("strands", "autogen")


def differences_from_plain(site, way):
    def chat(_, user, session):
        served = site.chat("ways", user, session)
        served.post = partial(served.post, agent=way)
        return served

    other = SimpleNamespace(framework=site.framework, bare_chat=site.bare_chat, chat=chat)
    return differences(other, "plain", TURNS)


def script(site, name, *prompts):
    """What the script returned, and what its builder did."""
    chat = site.chat("ways")
    with chat._recording(site.server.project, [f"re: {prompt}" for prompt in prompts]):
        response = chat.request("POST", f"/script/{name}", json=prompts)
    assert response.status_code == 200, site.server.log[-4000:]
    return response.json(), [event for event, _ in chat.runs]


@on()
@pytest.mark.parametrize("way", ["object", "awaited", "entered", "returned", "same-object"])
def test_each_way_serves_the_bare_agent(site, way):
    assert differences_from_plain(site, way) == {}


@on("langgraph")
def test_a_graph_need_not_be_compiled(site):
    assert differences_from_plain(site, "uncompiled") == {}


@on()
def test_a_script_opens_and_closes_the_builder_for_each_turn(site, framework):
    outputs, events = script(site, "connected", "One", "Two")
    assert outputs == ["re: One", "re: Two"]
    assert site.model.questions[-1].texts("user") == ["One", "Two"]
    builds = 3 if framework in BUILT_FOR_EACH_TURN else 1  # two are start-up's trials
    assert events == ["open", "close"] * builds * 2


@on()
def test_what_is_no_agent_is_refused(site):
    assert "nothing() must return " in script(site, "nothing", "Hi")[0]
    assert "create_app needs " in script(site, "number", "Hi")[0]


@on("langgraph")
def test_a_builder_that_needs_arguments_is_refused(site):
    assert "'config'" in script(site, "configured", "Hi")[0]


@on("openai-agents")
def test_a_helper_that_is_also_served_gets_none_of_the_turns_tools(site):
    chat = site.chat("two_roles")
    chat.ask("Why?", Call("consult", {"input": "Why?"}), "Because.", "They say because.")
    assert [bool(question.body.get("tools")) for question in chat.questions] == [True, False, True]


@on("langgraph")
def test_a_graph_with_no_store_gets_each_users_own(site):
    first = site.chat("hosted_store")
    chats = first, site.chat("hosted_store"), site.chat("hosted_store", user=first.user)
    assert [chat.ask("Hi")["output"] for chat in chats] == ["visit 1", "visit 1", "visit 2"]


@on("strands")
def test_an_async_builder_may_not_give_all_sessions_one_state(site):
    assert "would share its AgentState" in script(site, "one_state", "Hi")[0]
