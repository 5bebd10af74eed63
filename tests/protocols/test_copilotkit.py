"""CopilotKit, through the runtime that docs/reference/protocols/ag-ui.md gives."""

from functools import partial

import pytest

from tests.conformance.steps import history, notes, runs
from tests.harness import Call, Gate, new_id, say, wait_for
from tests.protocols.clients import Run
from tests.protocols.copilotkit import Page

pytestmark = pytest.mark.xdist_group("protocols")


@pytest.fixture(scope="module")
def new_page(copilotkit, server):
    return partial(Page, copilotkit, copilotkit.recipe(server))


def noting(model, text, *steps):
    return model.script(say("On it.", Call("add_note", {"text": text})), *steps)


def test_context_state_and_a_frontend_tool(model, new_page):
    page, prompt = new_page(), noting(model, "milk", Call("pick"), "Red it is.")
    assert page.do("connect")["messages"] == []
    shown = page.do(
        "run",
        prompt=prompt,
        state={"theme": "dark"},
        context={"description": "The open page", "value": "/cart"},
        tool={"name": "pick", "result": "red"},
    )
    assert shown["state"] == {"theme": "dark", "notes": ["milk"]}
    assert (model.saw(prompt)[-1], shown["messages"][-1]["content"]) == (
        ("tool", "red"),
        "Red it is.",
    )
    [system] = {"".join(question.texts("system")) for question in model.asked(prompt)}
    assert system.endswith("The open page:\n/cart")


def test_stop_undoes_the_turn(server, model, new_page):
    page, gate = new_page(), Gate()
    page.do("run", prompt=noting(model, "kept"))
    stopped = page.do("run", prompt=noting(model, "undone", gate), stopAt="TOOL_CALL_RESULT")
    gate.open()
    assert Run(stopped["events"]).last["outcome"] == {"type": "cancelled"}
    assert notes(server, model, page.id) == ["kept"]


def test_a_new_tab_loads_a_thread_that_the_runtime_never_saw(server, model, new_page, effect):
    session = new_id()
    prompts = [noting(model, "milk"), model.script(Call("spend", {"path": str(effect)}))]
    for prompt in prompts:
        server.ask(prompt, session)
    assert new_page(session, "ben").do("connect")["messages"] == []
    page = new_page(session)
    shown = page.do("connect")
    assert (len(shown["messages"]), shown["state"]) == (6, {"notes": ["milk"]})
    [asked] = shown["pendingInterrupts"]
    page.do("run", resume=[{"interruptId": asked["id"], "status": "resolved", "payload": True}])
    prompts.append(model.script())
    before = page.do("run", prompt=prompts[-1])["messages"]
    assert (model.prompts_seen(prompts[-1]), runs(effect)) == (prompts, 1)
    for tab in page, new_page(session):
        after = tab.do("connect")["messages"]
        assert [(m["role"], m.get("content")) for m in after] == [
            (m["role"], m.get("content")) for m in before
        ]


def test_a_new_tab_joins_the_running_turn_and_can_stop_it(server, model, new_page):
    session, gate = new_id(), Gate()
    server.ask(first := model.script(), session)
    running = server.post_later(second := noting(model, "undone", gate), session)
    gate.wait()
    shown = new_page(session).do("connect", stopAt="TOOL_CALL_RESULT")
    gate.open()
    assert [m["content"] for m in shown["messages"]][2:] == [second, "On it.", "Saved."]
    assert shown["events"][-1]["outcome"] == {"type": "cancelled"}
    assert (running.result().status_code, history(server, model, session)) == (409, [first])


def test_suggestions_save_nothing(server, model, new_page):
    page, gate = new_page(user="ben"), Gate()
    page.do("run", prompt=(first := model.script()))
    page.do("run", prompt=model.script(gate), stopAt="RUN_STARTED")
    gate.open()
    listed = partial(server.http.get, "/sessions", headers={"Authorization": "Bearer key-of-ben"})
    wait_for(lambda: listed(params={"status": "running"}).json()["sessions"] == [])
    before = listed().json()
    page.do("suggest", instructions=(topic := new_id()))
    *earlier, asked = model.questions[-1].texts("user")
    assert (earlier, topic in asked, asked.startswith("Suggest")) == ([first], True, True)
    offer = {"title": "More", "message": "Tell me more."}
    for _ in range(2):
        model.script(Call("copilotkitSuggest", {"suggestions": [offer]}), prompt=asked)
        shown = page.do("suggest", instructions=topic)
        assert shown["suggestions"] == [offer | {"isLoading": False}]
    assert listed().json() == before
