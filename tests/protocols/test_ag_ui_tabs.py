"""Two tabs on one thread: each goes on from what it shows, and nothing runs twice."""

import pytest

from tests.conformance.steps import runs
from tests.harness import Call

pytestmark = pytest.mark.xdist_group("protocols")


@pytest.fixture
def stale(server, model, thread, new_thread):
    thread.run(model.script())
    stale = new_thread(server, thread.id)
    stale.messages = list(thread.messages)
    return stale


def prompts(thread):
    return [message["content"] for message in thread.messages if message["role"] == "user"]


def test_an_outdated_tab_costs_the_other_none_of_its_turns(model, thread, stale, effect):
    thread.run(model.script(Call("touch", {"path": str(effect)}), "Done."))
    for tab in (stale, thread, stale, thread):
        tab.run(prompt := model.script())
        assert model.prompts_seen(prompt) == prompts(tab)
    assert runs(effect) == 1


def test_nor_its_pause(model, thread, stale, effect):
    paused = thread.run(prompt := model.script(Call("spend", {"path": str(effect)}), "Paid."))
    stale.run(model.script())
    assert thread.run(resume=paused.answers()).text == "Paid."
    assert (model.prompts_seen(prompt), runs(effect)) == (prompts(thread), 1)
