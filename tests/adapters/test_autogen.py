"""AutoGen set-ups beyond the starter's: teams, agents as tools, memories and the pause."""

import json
from functools import partial

import pytest

from app.demo.wires.anthropic import THOUGHT
from tests.adapters.setups import MODEL_CALLS, WINDOW, Chat, serve_setups
from tests.conformance.steps import runs
from tests.harness import (
    Call,
    Fail,
    Gate,
    Model,
    Reply,
    error_code,
    render,
    say,
    usage_of,
    wait_for,
)
from tests.harness.scripted import scripted_model

pytestmark = pytest.mark.xdist_group("adapter-autogen")


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_setups(serve_module, "autogen")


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


def test_a_quick_start_agent_answers_with_its_tools_result(start, effect):
    chat = start("build_agent")
    assert chat.ask("Hello.")["result"] == "Hello."
    reply = chat.ask(say("Noting. ", Call("add_note", {"text": "milk"})))
    assert (reply["result"], reply["usage"]["input_tokens"]) == ("Noting. Saved.", 10)
    assert "stream_options" not in chat.question.body
    assert chat.ask(Call("explode"))["result"] == "Error: the tool failed with ValueError."
    assert chat.ask(Call("give_up"))["result"] == "Error: the tool failed with CancelledError."
    assert "text\n  Field required" in chat.ask(Call("add_note"))["result"]
    assert chat.ask(say("Spending. ", on("spend", effect)))["result"] == "Spending. "
    assert (chat.answer()["result"], runs(effect)) == ("spent", 1)
    assert chat.prompts_in() == chat.prompts[-WINDOW:]


@pytest.mark.parametrize("setup", ["single", "round_robin"])
def test_an_empty_reply_is_not_sent_back(start, setup):
    chat = start(setup)
    chat.ask("", "")
    chat.ask()
    assert all(message.text.strip() for message in chat.question.messages)


def test_a_renamed_tool_of_a_workbench_needs_approval(start, effect):
    chat = start("workbench")
    assert (chat.ask(on("pay", effect), "Paid.")["status"], runs(effect)) == ("paused", 0)
    assert (chat.answer()["result"], runs(effect)) == ("Paid.", 1)


def test_an_approval_covers_one_call_even_if_its_id_comes_again(start, effect):
    chat, call = start("single"), on("spend", effect)
    chat.ask(call, call)
    assert (chat.answer()["status"], runs(effect)) == ("paused", 1)
    assert (chat.answer(False)["status"], runs(effect)) == ("completed", 1)


@pytest.mark.parametrize("setup", ["round_robin", "alternating", "nested", "graph", "society"])
def test_a_team_recalls_within_the_window_and_stops_growing(start, model, setup):
    chat, other, sizes = start(setup), start(setup), []
    for _ in range(12 if setup == "alternating" else 2 * WINDOW):
        before = len(model.questions)
        chat.ask()
        sizes.append(chat.size)
        asked = [q for q in model.questions[before:] if chat.prompts[-1] in q.texts("user")]
        assert asked
        for question in asked:
            assert chat.prompts_in(question) == chat.prompts[-WINDOW:]
        other.ask()
        assert other.prompts_in() == other.prompts[-WINDOW:]
    assert sizes[0] < sizes[-2] == sizes[-1]


def test_a_teams_reply_tools_and_next_speaker(start, model):
    chat = start("round_robin", instructions="Be brief.")
    steps = [Call("add_note", {"text": "milk"}), Call("explode"), Call("shout")]
    reply = chat.ask(steps, "A draft.", "A review.")
    assert reply["result"] == "A draft.\n\nA review."
    assert chat.results == ["Saved.", "Error: the tool failed with ValueError.", "SHOUTED"]
    assert reply["usage"] == usage_of(3)
    assert chat.system == "You are critic.\n\nBe brief."
    assert "Be brief." not in json.dumps(chat.snapshot)
    chat = start("alternating")
    for name in ("writer", "critic", "third", "fourth", "writer"):
        chat.ask()
        assert chat.system == f"You are {name}."


def test_agents_that_run_together_do_not_mix_their_words(start, model):
    left, right = "left " * 40, "right " * 40
    draft = model.script(left, right)
    first, *others = start("graph").ask(draft)["result"].split("\n\n")
    assert (first, sorted(others)) == (draft, [left, right])


def test_a_team_starts_from_a_seed(start):
    chat = start("round_robin")
    chat.ask("Draft.", seed=[("user", "q1"), ("assistant", "a1")])
    assert chat.question.texts("user") == ["q1", "a1", chat.prompts[0], "Draft."]


def test_a_selector_is_metered_and_windowed(start, model):
    chat = start("selector")
    for _ in range(WINDOW + 1):
        before = len(model.questions)
        reply = chat.ask()
    assert reply["usage"]["input_tokens"] == 10 * len(model.questions[before:]) > 10
    history = model.questions[before].messages[0].text
    assert [p for p in chat.prompts if f"user: {p}" in history] == chat.prompts[-WINDOW:]


@pytest.mark.parametrize("window", [1, WINDOW])
def test_a_swarm_keeps_its_speaker_also_after_a_handoff_to_the_user(start, window):
    chat = start("swarm", window=window)
    reply = chat.ask(Call("transfer_to_billing"), say("Which bill?", Call("transfer_to_user")))
    assert reply["result"] == "Which bill?"
    for _ in range(WINDOW + 1):
        chat.ask()
        assert chat.system == "You are billing."
        assert chat.prompts_in() == chat.prompts[-window:]
    other = start("swarm")
    other.ask()
    assert other.system == "You are desk."


@pytest.mark.parametrize("tool", ["expert", "team"])
def test_an_inner_agent_has_its_own_history_in_each_session(start, model, tool):
    chat, other, tasks, sizes = start("delegating"), start("delegating"), [], []
    for _ in range(WINDOW + 2):
        tasks.append(model.script())
        assert chat.ask(Call(tool, {"task": tasks[-1]}), "Outer.")["result"] == "Outer."
        assert chat.prompts_in(model.asked(tasks[-1])[-1]) == tasks[-WINDOW:]
        sizes.append(chat.size)
    assert sizes[0] < sizes[-2] == sizes[-1]
    task = model.script()
    other.ask(Call(tool, {"task": task}))
    assert chat.prompts_in(model.asked(task)[-1]) == [task]


def test_an_inner_agent_is_metered_and_its_errors_are_not_quoted(start, model):
    chat = start("delegating")
    task = model.script(Call("explode"), "Inner.")
    assert chat.ask(Call("expert", {"task": task}))["usage"]["input_tokens"] == 40
    assert chat.results == ["Inner."]
    chat.ask(Call("team", {"task": model.script(Fail(400, "sk-leak"))}))
    assert chat.results == ["Error: the tool failed with RuntimeError."]
    for secret in ("secret-in-exception", "sk-leak"):
        assert secret not in json.dumps(chat.snapshot)
    endless = model.script(*(Call("explode") for _ in range(MODEL_CALLS + 1)))
    assert error_code(chat.post(Call("expert", {"task": endless}))) == (502, "model_call_limit")
    assert len(model.asked(endless)) == MODEL_CALLS - 1


def test_a_memory_belongs_to_its_session_and_is_shown_once(start, effect):
    chat, other = start("remembering"), start("remembering")
    chat.ask(Call("remember", {"text": "likes tea"}))
    for _ in range(WINDOW + 1):
        chat.ask(on("spend", effect))
        chat.answer()
        assert (chat.system.count("likes tea"), chat.system.count("a given")) == (1, 1)
        assert chat.question.texts("user") == ["An example.", *chat.prompts[-WINDOW:]]
    other.ask()
    assert (other.system.count("likes tea"), other.system.count("a given")) == (0, 1)


def test_images_structured_replies_and_a_custom_agents_state_survive(start):
    chat = start("painting")
    chat.ask('{"good": false}')
    result = chat.ask('{"good": true}')["result"]
    assert result.startswith("Picture 2.")
    assert result.endswith('{"good":true}')
    contents = [message["content"] for message in chat.question.body["messages"]]
    first, second = (parts[1]["image_url"]["url"] for parts in contents if isinstance(parts, list))
    assert first == second


def test_a_teams_failure_is_named_and_changes_nothing(start, server):
    chat = start("round_robin")
    response = chat.post(Call("add_note", {"text": "lost"}), "Draft.", Fail(401, "sk-leak"))
    assert error_code(response) == (502, "turn_failed")
    assert "API key" in response.text
    assert "sk-leak" not in response.text + server.log
    assert error_code(chat.post(*[Call("explode")] * 20)) == (502, "model_call_limit")
    chat.ask(Call("list_notes"))
    assert (chat.results, chat.prompts_in()) == (["[]"], chat.prompts[-1:])
    wait_for(lambda: not server.http.get("/tasks").json())


@pytest.mark.parametrize("during", ["tool", "model"])
@pytest.mark.parametrize("setup", ["build_agent", "round_robin", "nested", "delegating"])
def test_a_cancel_leaves_nothing_running(start, server, model, effect, setup, during):
    chat, gate = start(setup), Gate()
    prompt = held = model.script(on("wait", effect) if during == "tool" else gate)
    if setup == "delegating":
        prompt = model.script(Call("team", {"task": held}))
    turn = server.post_later(prompt, chat.session, context=chat.context)
    wait_for(lambda: gate.reached or runs(effect))
    assert server.http.get("/tasks").json()
    server.cancel(chat.session)
    assert error_code(turn.result()) == (409, "cancelled")
    wait_for(lambda: not server.http.get("/tasks").json())
    gate.open()
    assert (runs(effect), len(model.asked(held))) == (2 * (during == "tool"), 1)


def test_a_team_waits_for_the_clients_tool(start, server):
    chat, pick = start("nested", tools=["pick"]), Call("pick")
    assert chat.ask("Draft.", pick, "Red it is.", "Fine.")["result"] == "Draft."
    body = {"client_results": {pick.id: "red"}, "context": chat.context}
    assert server.http.post(f"/results/{chat.session}", json=body).json() == "Red it is.\n\nFine."
    assert chat.model.asked(chat.prompts[-1])[-2].texts("tool") == ["red"]


def test_an_agent_with_no_model_refuses_the_clients_tools(start):
    assert error_code(start("painter").post(tools=["pick"])) == (400, "invalid_request")


def test_context_and_token_are_not_stored(start, server, effect):
    chat = start("single", secret="in-the-context")
    headers = {"Authorization": "Bearer in-the-token"}
    prompt = chat.model.script(on("spend", effect))
    chat.reply = server.ask(prompt, chat.session, headers, context=chat.context)
    assert prompt in json.dumps(chat.snapshot)
    assert "in-the-" not in json.dumps(chat.snapshot)


@pytest.mark.parametrize(
    ("before", "after"),
    [("single", "round_robin"), ("round_robin", "single"), ("round_robin", "alternating")],
)
def test_state_that_does_not_fit_is_an_error(start, model, before, after):
    chat = start(before)
    chat.ask()
    bad = {"name": "a", "turns": [1], "context": {"messages": [{"type": "Unknown"}]}}
    for context in ({"setup": after}, {"state": {}}, {"state": []}, {"state": bad}):
        assert error_code(chat.post(**context)) == (409, "session_incompatible")
        assert not model.asked(chat.prompts[-1])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("custom", "share one Painter"),
        ("memory", "needs the extra `memory`"),
        ("context", "share one UnboundedChatCompletionContext"),
        ("condition", "share one ExternalTermination"),
        ("database", "shared_memory()"),
        ("runtime", "runtime of your own"),
        ("nothing", "must return an AutoGen"),
    ],
)
def test_refused_at_start_up(server, name, reason):
    assert reason in server.http.get(f"/refusal/{name}").json()


def test_sessions_go_on_after_edits(serve, model, tmp_path):
    server = serve_setups(serve, "autogen")
    idle, paused = Chat(server, model, "single"), Chat(server, model, "single")
    teams = [Chat(server, model, setup) for setup in ("round_robin", "swarm", "graph")]
    idle.ask(Call("add_note", {"text": "milk"}), "Old reply.")
    paused.ask([on("touch", tmp_path / "gone"), on("spend", tmp_path / "spent")], "Resumed.")
    teams[0].ask("Draft.", "Old reply.")
    teams[1].ask(Call("transfer_to_billing"), "re: old")
    teams[2].ask()
    waiting = Chat(server, model, "nested")
    waiting.ask("Draft.", on("spend", tmp_path / "by the critic"), "Spent.", "Judged.")
    server.restart(EDITED=1)
    idle.ask([Call("list_notes"), Call("count")])
    assert (idle.results, idle.system) == (['["milk"]', "count=1"], "You are renamed.")
    assert idle.question.texts("assistant") == ["Old reply."]
    assert paused.answer()["result"] == "Resumed."
    assert [(path.name, runs(path)) for path in tmp_path.iterdir()] == [("spent", 1)]
    for chat, name in zip(teams, ("editor", "accounts", "beside"), strict=True):
        chat.ask()
        assert (chat.system, chat.prompts_in()) == (f"You are {name}.", chat.prompts)
    assert teams[0].question.texts("assistant") == ["Old reply."]
    assert waiting.answer()["result"] == "Spent.\n\nJudged."
    assert runs(tmp_path / "by the critic") == 1


def test_claudes_reasoning_is_not_shown_but_its_words_beside_a_call_are(serve):
    project = render("autogen", provider="anthropic").with_agent("setups")
    project = project.edited("app/model.py", '"disabled"', '"enabled", "budget_tokens": 1024')
    with (project.path / "app/agent.py").open("a") as file:
        file.write("build_agent = streamed_and_not\n")
    claude = Model()
    steps = [Reply("Noting.", [Call("list_notes")], thinks=True), Reply("One.", thinks=True)]
    steps += [Reply("Again.", [Call("list_notes")], thinks=True), Reply("Two.", thinks=True)]
    with scripted_model(claude, "anthropic") as variables:
        body = {"prompt": claude.script(*steps), "stream": True}
        lines = serve(project, **variables).http.post("/invocations", json=body).text.split("\n")
    *frames, last = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
    streamed = "".join(f if isinstance(f, str) else f.get("text", "") for f in frames)
    assert streamed == last["result"] == "Noting.One.\n\nAgain.Two."
    assert THOUGHT in claude.questions[1].texts("assistant")  # so it did think
