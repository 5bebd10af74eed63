"""ADK turns that end badly: a resume that fails, and state that cannot be shared."""

import json
from functools import partial

import pytest

from tests.adapters.setups import WINDOW, Chat, serve_setups
from tests.adapters.test_adk import on, transfer
from tests.conformance.steps import answers, runs
from tests.harness import Call, Fail, error_code, new_id

pytestmark = pytest.mark.xdist_group("adapter-adk-endings")


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_setups(serve_module, "adk")


@pytest.fixture
def start(server, model):
    model.refusals.clear()
    yield partial(Chat, server, model)
    assert not model.refusals


@pytest.fixture
def effect(tmp_path):
    return tmp_path / "effect"


def approve_and_fail(chat):
    approvals = answers(chat.reply)
    failed = chat.server.post(None, chat.session, approvals=approvals, context=chat.context)
    assert failed.status_code == 502, failed.text


def told(chat):
    """What the first model to get the next prompt is shown."""
    assert chat.ask()["status"] == "completed"
    return json.dumps(chat.model.asked(chat.prompts[-1])[0].body["messages"])


def check_remembered(chat, effect, count=1):
    """For as long as it is in the window, and the agent can pause again."""
    for _ in range(WINDOW - 1):
        seen = told(chat)
        assert "spent" in seen
        assert str(effect) in seen
        assert "adk_request" not in seen
    assert "spent" not in told(chat)
    assert runs(effect) == count
    assert chat.ask(on("spend", effect))["status"] == "paused"
    assert (chat.answer()["status"], runs(effect)) == ("completed", count + 1)


@pytest.mark.parametrize(
    ("setup", "before", "goes_on"),
    [
        ("desk", [transfer("billing")], "billing"),
        ("sequence", [], "first"),
        ("workflow", [], "writer"),
    ],
)
def test_a_members_call_is_remembered(start, effect, setup, before, goes_on):
    chat = start(setup)
    chat.ask(*before, on("spend", effect), Fail())
    approve_and_fail(chat)
    check_remembered(chat, effect)
    assert f"You are {goes_on}." in chat.model.asked(chat.prompts[1])[0].texts("system")[0]


def delegate(model, *steps):
    """A task agent is given its call's arguments as the prompt."""
    arguments = {"request": new_id()}
    model.script(*steps, prompt=json.dumps(arguments))
    return Call("clerk", arguments)


def test_an_open_task_goes_on_and_remembers(start, model, effect):
    chat = start("delegating")
    chat.ask(delegate(model, on("spend", effect), Fail()))
    approve_and_fail(chat)
    check_remembered(chat, effect)
    assert "You are clerk." in chat.system


@pytest.mark.parametrize("setup", ["parallel", "fan_out"])
def test_parallel_calls_are_remembered(start, effect, setup):
    chat = start(setup)
    chat.ask(on("spend", effect), on("spend", effect), "A", Fail())
    approve_and_fail(chat)
    check_remembered(chat, effect, 2)


def test_a_helpers_calls_are_told_to_its_caller(start, model, tmp_path):
    chat, paths = start("delegating"), [tmp_path / "first", tmp_path / "second"]
    task = model.script(*(on("spend", path) for path in paths), Fail())
    chat.ask(Call("once", {"request": task}), Fail())
    chat.answer()
    approve_and_fail(chat)
    chat.ask()
    [result] = chat.question.texts("tool")
    assert (result.count("gave: spent"), [runs(path) for path in paths]) == (2, [1, 1])
    assert chat.prompts_in() == chat.prompts


def test_a_task_that_had_finished_stays_finished(start, model, effect):
    chat, finish = start("delegating"), Call("finish_task", {"result": "Filled in."})
    chat.ask(delegate(model, on("spend", effect), finish), Fail())
    approve_and_fail(chat)
    seen = told(chat)
    assert all(text in seen for text in ("You are boss.", "Filled in.", "gave: spent"))


def test_a_clients_tool_that_was_passed_over_after_an_approval(start, effect):
    chat = start("build_agent", tools=["pick"])
    chat.ask(on("spend", effect), Call("pick"))
    assert chat.answer()["status"] == "paused"
    chat.ask()
    spent, picked = chat.question.texts("tool")
    assert ("spent" in spent, "Waiting" in picked, runs(effect)) == (True, False, 1)


@pytest.mark.parametrize(
    ("what", "remedy"),
    [
        ("user:units", "needs the extra `memory`"),
        ("artifact", "needs the extra `memory`"),
        ("memory", "needs the extra `memory`"),
        ("app:motto", "Drop the prefix"),
    ],
)
def test_what_cannot_be_shared_is_refused(start, model, what, remedy):
    chat = start("build_agent")
    refused = chat.post(Call("keep", {"what": what}))
    assert error_code(refused) == (502, "turn_failed")
    assert remedy in refused.text
    assert len(model.asked(chat.prompts[-1])) == 1


def test_a_session_that_holds_such_keys_goes_on_with_them(start):
    chat, stored = start("build_agent"), {"user:units": "old", "app:motto": "old"}
    chat.ask()
    chat.ask(state=chat.snapshot["native"] | {"state": stored})
    for had in ("had old", "had new"):
        chat.ask([Call("keep", {"what": key}) for key in stored])
        assert chat.results == [had, had]
