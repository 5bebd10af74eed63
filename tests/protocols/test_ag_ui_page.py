"""What a page gives an AG-UI run beside its messages, and what it may do to one."""

import asyncio

import pytest

from tests.conformance.steps import history, runs
from tests.harness import Blocked, Call, Fail, Gate, Rules, new_id, say
from tests.protocols.projects import ANA, SETTINGS, with_protocols
from tests.protocols.test_storage import run as run_in_process
from tests.protocols.test_storage import serving
from tests.turns.in_process import settle

pytestmark = pytest.mark.xdist_group("protocols")
CONTEXT = [{"description": "page", "value": "/cart"}, {"description": "basket", "value": "{tea}"}]


@pytest.fixture(scope="module")
def by_hand(serve_module):
    return serve_module(with_protocols("langgraph", "sqlite").with_agent("by_hand"), **SETTINGS)


def test_the_same_context_keeps_the_models_prefix(model, thread):
    systems = []
    for context in CONTEXT, CONTEXT[::-1], []:
        run = thread.run(prompt := model.script(), context=context)
        systems.append("".join(model.asked(prompt)[-1].texts("system")))
    assert run.events[0]["protocolVersion"] == "1.0"
    assert systems[0] == systems[1]
    assert systems[0].startswith(systems[2]) and "/cart" not in systems[2]
    assert systems[0].endswith("basket:\n{tea}\n\npage:\n/cart")


def test_context_does_not_break_an_agent_that_takes_no_instructions(by_hand, model, new_thread):
    thread = new_thread(by_hand)
    paused = thread.run(first := model.script("Both answered.", prompt=f"ask {new_id()}"))
    assert len(paused.answers()) == 2
    run = thread.run(resume=paused.answers(), context=CONTEXT)
    assert (run.text, run.warnings) == ("Both answered.", ["context_not_shown"])
    prompts = [model.script(), model.script()]
    for prompt in prompts:
        assert thread.run(prompt, context=CONTEXT).warnings == ["context_not_shown"]
    assert model.prompts_seen(prompt) == [first, *prompts]
    assert by_hand.log.count("outcome=invalid_request") == 1


def test_no_other_error_is_taken_for_that(model, thread, effect):
    paused = thread.run(model.script(Call("spend", {"path": str(effect)})))
    edit = {"approved": True, "editedArgs": {"path": "x", "cannot add instructions": 1}}
    resume = [answer | {"payload": edit} for answer in paused.answers()]
    assert thread.attempt(resume=resume).error == "invalid_request"
    assert thread.run(resume=paused.answers(), context=CONTEXT).warnings == []


def test_the_turn_after_an_answer_streams_too(model, thread, effect):
    paused, gate = thread.run(model.script(Call("spend", {"path": str(effect)}))), Gate()
    prompt = model.script(Call("count"), gate, "Late.")
    run = thread.run(prompt, resume=paused.answers(), when=("TOOL_CALL_START", gate.open))
    assert run.text.endswith("Late.")


def test_the_pages_state_survives_and_the_agents_is_rewound(model, thread):
    thread.state = {"theme": "dark"}
    thread.run(first := model.script())
    thread.run(second := model.script(Call("add_note", {"text": "a"})))
    assert thread.state == {"theme": "dark", "notes": ["a"]}
    thread.cut_after(second)["content"] = edited = model.script()
    thread.run()
    assert (model.prompts_seen(edited), thread.state) == ([first, edited], {"theme": "dark"})


def test_a_repeated_resume_gets_the_state_too(model, thread, effect):
    note, spend = Call("add_note", {"text": "a"}), Call("spend", {"path": str(effect)})
    paused = thread.run(model.script(spend, note))
    before = list(thread.messages)
    for _ in range(2):
        thread.messages, thread.state = before, {"theme": "dark"}
        thread.run(resume=paused.answers())
        assert thread.state == {"theme": "dark", "notes": ["a"]}


def test_a_cancelled_run_finishes_as_cancelled(server, model, thread):
    thread.run(first := model.script())
    prompt = model.script(say("On it.", Call("add_note", {"text": "a"})), gate := Gate())
    run = thread.run(prompt, when=("TOOL_CALL_RESULT", lambda: server.cancel(thread.id)))
    gate.open()
    assert run.last["outcome"] == {"type": "cancelled"}
    assert [call["tool"] for call in run.last["metadata"]["toolCalls"]] == ["add_note"]
    assert (thread.state, history(server, model, thread.id)) == ({}, [first])


def test_a_stopped_answer_does_not_block_its_thread(by_hand, model, new_thread):
    thread, gate = new_thread(by_hand), Gate()
    paused = thread.run(first := model.script(gate, prompt=f"ask {new_id()}"))
    words = [answer | {"payload": "Do."} for answer in paused.answers()]
    stop = "RUN_STARTED", lambda: (gate.wait(), by_hand.cancel(thread.id, ANA))
    assert thread.run(resume=words, when=stop).last["outcome"] == {"type": "cancelled"}
    gate.open()
    assert len(by_hand.session(thread.id, headers=ANA).json()["approvals"]) == 2
    thread.run(second := model.script())
    assert model.prompts_seen(second) == [first, second]


async def test_a_shutdown_is_an_error():
    async with serving(shutdown_seconds=0) as (server, http):
        server.agent.adapter.endings["slow"] = asyncio.Future()
        running = asyncio.create_task(run_in_process(http, "slow"))
        while not server.agent.adapter.running:
            await settle()
        await server.turns.drain()
        assert (await running).error == "shutting_down"


def test_an_unknown_answer_is_skipped_if_the_run_has_more_to_do(model, thread, effect):
    unknown = [{"interruptId": "gone", "status": "resolved", "payload": {"approved": True}}]
    thread.run(first := model.script())
    second = model.script(Call("spend", {"path": str(effect)}), Fail())
    paused = thread.run(second, resume=unknown)
    assert (paused.warnings, runs(effect)) == (["resume_skipped"], 0)
    failed = thread.attempt(resume=[*unknown, *paused.answers()])
    assert (failed.warnings, failed.error, runs(effect)) == (["resume_skipped"], "turn_failed", 1)
    third = model.script()
    assert thread.run(third, resume=paused.answers()).warnings == ["resume_skipped"]
    assert (model.prompts_seen(first), runs(effect)) == ([first, second, third], 1)


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_deleted_thread_forgets_what_was_refused(server, model, thread, earlier):
    for _ in range(earlier):
        thread.run(model.script())
    assert thread.attempt(bad := model.script(Blocked())).error == "guardrail_tripped"
    refused = thread.messages[-1]
    if not earlier:
        assert thread.run(model.script()).warnings == ["message_left_out"]
    server.session(thread.id, "DELETE")
    thread.messages = [refused]
    assert thread.run("Again.").warnings == []
    assert model.questions[-1].texts("user") == [f"{bad}\n\nAgain."]


def test_a_blocked_message_does_not_keep_a_lost_thread_from_being_imported(server, model, thread):
    rules = Rules(blocks=(bad := new_id(),))
    prompts = [model.script(rules=rules) for _ in range(3)]
    thread.run(prompts[0])
    assert thread.attempt(model.script(prompt=bad, rules=rules)).error == "guardrail_tripped"
    thread.run(prompts[1])
    server.session(thread.id, "DELETE")
    assert "message_left_out" in thread.run(prompts[2]).warnings
    assert model.prompts_seen(prompts[2]) == prompts


SUGGEST = {
    "forwardedProps": {"toolChoice": {"function": {"name": "copilotkitSuggest"}}},
    "tools": [{"name": "copilotkitSuggest", "description": "Suggest.", "parameters": {}}],
}


def test_a_run_for_suggestions_runs_only_the_pages_tools(model, thread, tmp_path):
    touch, offer = Call("touch", {"path": str(tmp_path / "ran")}), Call("copilotkitSuggest")
    run = thread.run(model.script(touch, offer), **SUGGEST)
    assert runs(tmp_path / "ran") == 0
    assert len(run.events[-1]["outcome"]["pendingToolCallIds"]) == 1


def test_a_run_for_suggestions_ends_if_the_agent_insists_on_a_tool(model, thread):
    run = thread.attempt(prompt := model.script(*(Call("count") for _ in range(9))), **SUGGEST)
    assert (run.events[-1].get("code"), len(model.asked(prompt))) == ("turn_failed", 3)
