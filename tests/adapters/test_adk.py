"""ADK set-ups beyond the starter's: sub-agents, agents as tools, workflows and apps."""

import json
from functools import partial

import pytest

from tests.adapters.setups import MODEL_CALLS, WINDOW, Chat, serve_setups
from tests.conformance.steps import runs
from tests.harness import Call, Fail, error_code, usage_of

pytestmark = pytest.mark.xdist_group("adapter-adk")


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


def on(tool, path):
    return Call(tool, {"path": str(path)})


def transfer(name):
    return Call("transfer_to_agent", {"agent_name": name})


@pytest.mark.parametrize("window", [1, WINDOW])
def test_the_active_agent_outlasts_the_window(start, window):
    chat, other = start("desk", window=window), start("desk")
    chat.ask(transfer("billing"), Call("add_note", {"text": "milk"}))
    for _ in range(WINDOW + 1):
        chat.ask()
        assert "You are billing." in chat.system
        assert chat.prompts_in() == chat.prompts[-window:]
    chat.ask(Call("list_notes"), transfer("desk"))
    assert chat.results[0] == '["milk"]'
    for each in (chat, other):
        each.ask()
        assert "You are desk." in each.system
    assert other.prompts_in() == other.prompts


@pytest.mark.parametrize("approved", [True, False])
def test_approval_in_a_sub_agent(start, effect, approved):
    chat = start("desk")
    assert chat.ask(transfer("billing"), on("spend", effect), "Done.")["status"] == "paused"
    assert (chat.answer(approved)["result"], runs(effect)) == ("Done.", approved)
    assert "You are billing." in chat.system


@pytest.mark.parametrize("approved", [True, False])
def test_a_tool_that_asks_from_its_own_body(start, effect, approved):
    chat = start("build_agent")
    paused = chat.ask(on("ask_first", effect), "Done.")
    assert (paused["status"], paused["result"], chat.results) == ("paused", "", [])
    assert (chat.answer(approved)["result"], runs(effect)) == ("Done.", approved)


def test_an_agent_tool_shares_state_and_is_metered(start, model):
    chat = start("delegating", instructions="Only for the boss.")
    task = model.script(Call("add_note", {"text": "inner"}), Call("explode"), "Inner answer.")
    reply = chat.ask(Call("expert", {"request": task}), "Outer answer.")
    assert (reply["result"], chat.results) == ("Outer answer.", ["Inner answer."])
    assert reply["usage"] == usage_of(5)
    inner = json.dumps(model.asked(task)[-1].body)
    assert "failed with ValueError" in inner
    assert "secret-in-exception" not in inner
    assert "Only for the boss." not in inner
    chat.ask(Call("list_notes"))
    assert chat.results == ['["inner"]']
    endless = model.script(*(Call("explode") for _ in range(MODEL_CALLS + 1)))
    response = chat.post(Call("expert", {"request": endless}))
    assert error_code(response) == (502, "model_call_limit")
    assert len(model.asked(endless)) == MODEL_CALLS - 1


@pytest.mark.parametrize("name", ["expert", "once"])
def test_a_nested_agents_failure_is_not_quoted(start, model, name):
    chat = start("delegating")
    task = model.script(Fail(400, "sk-leak"))
    assert chat.ask(Call(name, {"request": task}), "Went on.")["result"] == "Went on."
    assert "sk-leak" not in json.dumps([chat.reply, chat.question.body, chat.snapshot])


@pytest.mark.parametrize("count", [1, 2])
def test_approval_in_a_single_turn_agent(start, model, effect, count):
    chat = start("delegating")
    tasks = [model.script(on("spend", effect), "Inner answer.") for _ in range(count)]
    calls = [Call("once", {"request": task}) for task in tasks]
    assert (len(chat.ask(calls, "Outer answer.")["approvals"]), runs(effect)) == (count, 0)
    assert (chat.answer()["result"], runs(effect)) == ("Outer answer.", count)
    for task in tasks:
        assert model.asked(task)[-1].texts("user") == [task]
        assert model.asked(task)[-1].texts("tool") == ['{"result": "spent"}']
    assert sorted(chat.results) == ["Inner answer."] * count + ["spent"] * count


@pytest.mark.parametrize("window", [1, WINDOW])
def test_a_task_outlasts_the_window(start, model, effect, window):
    chat = start("delegating", window=window)
    delegation = Call("clerk", {"request": "Fill in the form."})
    chat.ask(delegation)
    for _ in range(WINDOW + 1):
        chat.ask()
        assert "You are clerk." in chat.system
        assert "Fill in the form." in chat.question.texts("user")[0]
    assert chat.prompts_in() == chat.prompts[-window:]
    assert chat.ask(on("spend", effect))["status"] == "paused"
    chat.answer()
    assert runs(effect) == 1
    chat.ask(Call("finish_task", {"result": "Filled in."}))
    boss = model.questions[-1]
    assert "You are boss." in boss.texts("system")[0]
    assert boss.messages[-1].call_id == delegation.id
    for _ in range(WINDOW):
        chat.ask()
    seen = [text for role, text in model.saw(chat.prompts[-1]) if role != "assistant"]
    assert seen == chat.prompts[-window:]


def test_a_sequence_below_an_agent_hands_back(start):
    chat = start("front")
    assert chat.ask(transfer("steps"), "A draft.", "Better.")["result"] == "A draft.\n\nBetter."
    chat.ask()
    assert "You are front." in chat.system


def test_a_clients_tool_is_refused_where_adk_could_not_go_on(start):
    assert error_code(start("helped").post(tools=["pick"])) == (400, "invalid_request")


def test_gemini_gets_an_output_schema_as_a_tool_when_the_server_adds_others(start):
    chat = start("typed")
    reply = chat.ask(Call("shout"), Call("set_model_response", {"response": ["a"]}))
    assert (reply["output"], chat.results[0]) == (["a"], "SHOUTED")
    assert not chat.question.body.get("response_format")


def test_a_sequence_pauses_and_goes_on_where_it_was(start, model, tmp_path):
    chat, spent, touched = start("sequence"), tmp_path / "spent", tmp_path / "touched"
    for number in (1, 2):
        paused = chat.ask(on("spend", spent), "A draft.", on("touch", touched), "Better.")
        assert (paused["status"], len(model.asked(chat.prompts[-1]))) == ("paused", 1)
        assert (chat.answer()["result"], chat.reply["status"]) == ("A draft.", "paused")
        assert (chat.answer()["result"], runs(spent), runs(touched)) == ("Better.", number, number)
        assert "Improve: A draft." in chat.system
        assert chat.prompts_in() == chat.prompts


@pytest.mark.parametrize("setup", ["parallel", "fan_out"])
def test_parallel_agents_do_not_mix_their_words(start, setup):
    texts = ["left " * 40, "right " * 40]
    assert sorted(start(setup).ask(*texts)["result"].split("\n\n")[:2]) == texts


@pytest.mark.parametrize("setup", ["parallel", "fan_out"])
def test_parallel_agents_pause_together(start, model, effect, setup):
    chat, before = start(setup), len(model.questions)
    assert len(chat.ask(on("spend", effect), on("spend", effect), "A", "B")["approvals"]) == 2
    assert (chat.answer()["status"], runs(effect)) == ("completed", 2)
    assert chat.reply["result"].startswith(("A\n\nB\n\nre: ", "B\n\nA\n\nre: "))  # they race
    assert chat.results == ["spent", "spent"]
    speakers = [question.texts("system")[0].split(".")[0] for question in model.questions[before:]]
    assert (len(speakers), speakers[-1]) == (5, "You are last")


@pytest.mark.parametrize(
    ("setup", "before", "text"),
    [
        ("desk", [transfer("billing")], "Picked."),
        ("sequence", [], "Picked.\n\nNext."),
        ("front", [transfer("steps")], "Picked.\n\nNext."),
        ("workflow", [], "Picked.\n\nrun 1"),
    ],
)
def test_a_clients_tool_inside(start, server, model, setup, before, text):
    chat, pick = start(setup, tools=["pick"]), Call("pick")
    assert chat.ask(*before, [pick, Call("shout")], "Picked.", "Next.")["status"] == "paused"
    assert chat.results[-1] == "SHOUTED"
    asked = len(model.questions)
    body = {"client_results": {pick.id: "red"}, "context": chat.context}
    assert server.http.post(f"/results/{chat.session}", json=body).json() == text
    results = sorted(model.questions[asked].texts("tool"))
    assert results == ['{"result": "SHOUTED"}', '{"result": "red"}']


def test_a_workflow_keeps_its_state_and_can_pause(start, effect):
    chat = start("workflow")
    assert chat.ask("Text.")["result"] == "Text.\n\nrun 1"
    assert chat.ask(on("spend", effect), "More.")["status"] == "paused"
    assert (chat.answer()["result"], runs(effect)) == ("More.\n\nrun 2", 1)
    assert start("workflow").ask("Text.")["result"] == "Text.\n\nrun 1"


def test_an_app_keeps_its_plugins_and_callbacks_and_bytes_survive(start):
    chat = start("app")
    chat.ask(Call("explode"))
    assert chat.results == ["the owner's excuse"]
    chat.ask()
    assert "intact=4" in chat.system
    assert "interaction-1" not in json.dumps(chat.snapshot)
    assert chat.ask(guard="say")["result"] == "No."
    assert error_code(chat.post(guard="SAFETY")) == (422, "guardrail_tripped")
    response = chat.post(guard="OTHER")
    assert error_code(response) == (502, "turn_failed")
    assert "OTHER" in response.text


def test_temporary_state_context_and_token_are_not_stored(start, server, effect):
    chat = start("build_agent", secret="in-the-context")
    server.http.headers["Authorization"] = "Bearer in-the-token"
    try:
        assert chat.ask(Call("scratch"), on("spend", effect))["status"] == "paused"
    finally:
        del server.http.headers["Authorization"]
    assert "in-the-" not in json.dumps(chat.snapshot)
    chat.answer()
    chat.ask(Call("scratch"), Call("scratch"))
    assert chat.results[0] == "had None"
    assert "in-the-context" in chat.results[1]


@pytest.mark.parametrize("setup", ["build_agent", "desk", "sequence", "workflow"])
def test_the_snapshot_stops_growing(start, effect, setup):
    chat, sizes = start(setup), []
    chat.ask(*[transfer("billing")] * (setup == "desk"))
    for _ in range(WINDOW + 2):
        chat.ask(on("spend", effect))
        chat.answer()
        sizes.append(chat.size)
    assert sizes[0] < sizes[WINDOW - 1] == sizes[-1]


@pytest.mark.parametrize("damage", [{"events": [{"author": 1}]}, {"events": None}, {"state": []}])
def test_state_that_does_not_fit_is_an_error(start, model, damage):
    chat = start("build_agent")
    chat.ask()
    for state in (chat.snapshot["native"] | damage, {}, []):
        assert error_code(chat.post(state=state)) == (409, "session_incompatible")
        assert not model.asked(chat.prompts[-1])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("approval", "cannot pause inside the AgentTool b"),
        ("step", "cannot resume steps below the single-turn agent once"),
        ("history", "AgentTool(agent)"),
        ("memory", "needs the extra `memory`"),
        ("app_key", "All users would share an `app:` key"),
        ("user_key", "needs the extra `memory`"),
        ("conversation", "fixed `conversation`"),
        ("previous", "fixed `previous_response_id`"),
        ("nothing", "must return an ADK Agent"),
    ],
)
def test_refused_at_start_up(server, name, reason):
    assert reason in server.http.get(f"/refusal/{name}").json()


def test_sessions_go_on_after_edits(serve, model, tmp_path):
    server = serve_setups(serve, "adk")
    idle, paused, bereft = (Chat(server, model, "build_agent") for _ in range(3))
    desk, steps, flow = (Chat(server, model, name) for name in ("desk", "sequence", "workflow"))
    steps.ask("A draft.", on("touch", tmp_path / "steps"), "Resumed.")
    flow.ask(on("spend", tmp_path / "flow"), "Resumed.")
    idle.ask(Call("add_note", {"text": "milk"}), "Old reply.")
    paused.ask(on("spend", tmp_path / "paused"), "Resumed.")
    bereft.ask([on("touch", tmp_path / "gone"), on("spend", tmp_path / "bereft")], "Resumed.")
    desk.ask(transfer("billing"), "Old reply.")
    desk.ask(on("spend", tmp_path / "desk"), "Resumed.")
    server.restart(EDITED=1)
    idle.ask([Call("list_notes"), Call("count")])
    assert idle.results == ['["milk"]', "count=1"]
    assert "You have changed." in idle.system
    assert idle.question.texts("user") == idle.prompts
    for chat in (paused, bereft, desk, steps):
        assert chat.answer()["result"] == "Resumed."
    assert flow.answer()["result"] == "Resumed.\n\nrun 1"
    ran = {path.name: runs(path) for path in tmp_path.iterdir()}
    assert ran == dict.fromkeys(["paused", "bereft", "desk", "steps", "flow"], 1)
    assert "no longer exists" in bereft.results[0]
    desk.ask()
    assert "You are accounts." in desk.system
    assert (
        idle.question.texts("assistant")[0] == desk.question.texts("assistant")[0] == "Old reply."
    )
