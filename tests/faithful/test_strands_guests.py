"""No helper carries one user's words to another, wherever a tool keeps it or runs it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faithful import Call, To, on
from tests.faithful.test_strands import sent
from tests.harness import Gate, error_code

pytestmark = on("strands")


def consult(chat, place, text, **how):
    call = Call("consult", {"place": place, "text": text, **how})
    return chat.post("Go", To("CLERK", call, "Done."), To("HELPER", "Hm"))


def answered(response):
    return response.is_success and "Hm" in response.json()["tool_calls"][0]["result"]


@pytest.mark.parametrize(
    ("place", "way"),
    [
        *((place, "") for place in ("closure", "class", "package", "cache", "team")),
        ("closure", "copied"),
        ("new", "pool"),
        ("new", "passed"),
    ],
)
def test_a_helper_that_is_briefed_before_it_runs(site, place, way):
    for text, foreign in ("walnuts", "lanterns"), ("lanterns", "walnuts"):
        chat = site.chat("guests")
        assert answered(consult(chat, place, text, way=way, brief=True))
        assert str(chat.questions[1].body).count(text) > 1
        assert foreign not in sent(chat)


def test_a_new_helper_runs_on_a_workers_thread(site):
    assert answered(consult(site.chat("guests"), "new", "walnuts", way="queue"))


@pytest.mark.parametrize("way", ["queue", "second queue", "passed third queue"])
def test_a_helper_that_one_job_of_a_worker_has_filled_does_not_run_in_the_next(site, way):
    ida, joe = site.chat("guests"), site.chat("guests")
    filled = consult(ida, f"unused {way}", "walnuts", way=way, brief=True, run=False)
    assert "Filled." in filled.text
    response = consult(joe, f"unused {way}", "lanterns", way=way.removeprefix("passed "))
    assert "walnuts" not in sent(joe)
    assert "constructor" in response.text


@pytest.mark.parametrize("way", ["pool", "queue"])
def test_a_shared_helper_does_not_run_in_a_thread_outside_the_turn(site, way):
    ida, joe = site.chat("guests"), site.chat("guests")
    response = consult(ida, "class", "walnuts", way=way, brief=True)
    assert "HELPER" not in sent(ida)
    assert "copy_context" in response.text
    assert answered(consult(joe, "class", "lanterns"))
    assert "walnuts" not in sent(joe)


@pytest.mark.parametrize(
    ("place", "way", "remedy"),
    [
        ("thread_cache", "pool", "copy_context"),
        ("worker_cache", "queue", "copy_context"),
        ("late", "", "constructor"),
        ("stored", "", "current_turn().user"),
    ],
)
def test_a_helper_that_one_user_has_filled_is_refused_to_the_next(site, place, way, remedy):
    ida, joe = site.chat("guests"), site.chat("guests")
    assert answered(consult(ida, place, "walnuts", way=way))
    response = consult(joe, place, "lanterns", way=way)
    assert error_code(response) == (502, "turn_failed")
    assert remedy in response.text
    assert "HELPER" not in sent(joe)


def test_a_worker_and_its_helper_from_a_turn_that_still_runs_serve_no_other(site):
    model, gate = site.model, Gate()

    def post(text, *steps):
        call = Call("consult", {"place": "own_worker_cache", "text": text, "way": "late queue"})
        body = {"prompt": model.script(call, *steps)}
        return site.chat("guests").request("POST", "/invocations", json=body)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(post, model.script("Hm"), gate, "Done.")
        gate.wait()
        second = post(text := model.script())
        gate.open()
        assert answered(first.result())
    assert not model.asked(text)
    assert "copy_context" in second.text


@pytest.mark.parametrize(("place", "remedy"), [("managed", "anew"), ("memory", "per_user")])
def test_a_helper_whose_manager_all_would_share_never_runs(site, place, remedy):
    response = consult(chat := site.chat("guests"), place, "walnuts")
    assert error_code(response) == (502, "turn_failed")
    assert remedy in response.text
    assert "HELPER" not in sent(chat)


def test_a_helpers_own_history_for_each_user_goes_on(site):
    ida = site.chat("guests")
    consult(ida, "stored_apart", "walnuts")
    assert answered(consult(ida, "stored_apart", "more"))
    assert "walnuts" in ida.questions[1].texts("user")


def test_a_gates_verdict_is_not_another_sessions(site):
    small, large = (Call("pay", {"amount": amount}, id="same") for amount in (1, 900))
    assert not site.chat("classified").ask("Pay", small, "Paid.")["approvals"]
    assert site.chat("classified").ask("Pay", large, "Paid.")["approvals"]


def test_a_policys_count_of_calls_is_each_sessions_own(site):
    ida, joe = site.chat("rationed"), site.chat("rationed")
    for chat, runs in (ida, 1), (joe, 1), (ida, 0):
        chat.ask("Pay", Call("pay"), "Well.")
        assert len(chat.runs) == runs


@pytest.mark.parametrize(("path", "place"), [("/own", "routed"), ("/blocking", "class")])
def test_a_turn_does_not_start_from_what_a_route_told_a_helper(site, path, place):
    chat = site.chat("guests")
    for text in "walnuts", "more":
        response = chat.request("POST", path, json={"text": text})
        assert response.is_success, response.text
    assert site.model.questions[-1].texts("user") == ["walnuts", "more"]
    assert answered(consult(chat, place, "lanterns"))
    assert "walnuts" not in sent(chat)
