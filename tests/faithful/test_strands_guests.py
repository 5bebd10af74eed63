"""No helper carries one user's words to another, wherever a tool keeps it or runs it."""

import pytest

from tests.faithful import Call, To, on
from tests.faithful.test_strands import sent
from tests.harness import error_code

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
        ("new", "queue"),
    ],
)
def test_a_helper_that_is_briefed_before_it_runs(site, place, way):
    for text, foreign in ("walnuts", "lanterns"), ("lanterns", "walnuts"):
        chat = site.chat("guests")
        assert answered(consult(chat, place, text, way=way, brief=True))
        assert str(chat.questions[1].body).count(text) > 1
        assert foreign not in sent(chat)


@pytest.mark.parametrize("way", ["pool", "queue"])
def test_a_shared_helper_does_not_run_in_a_thread_outside_the_turn(site, way):
    ida, joe = site.chat("guests"), site.chat("guests")
    response = consult(ida, "class", "walnuts", way=way, brief=True)
    assert "HELPER" not in sent(ida)
    assert "copy_context" in (response.text if way == "pool" else site.server.log)
    assert answered(consult(joe, "class", "lanterns"))
    assert "walnuts" not in sent(joe)


@pytest.mark.parametrize(
    ("place", "way", "remedy"),
    [
        ("thread_cache", "pool", "copy_context"),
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


def test_a_turn_does_not_start_from_what_a_route_told_a_helper(site):
    chat = site.chat("guests")
    for text in "walnuts", "more":
        response = chat.request("POST", "/own", json={"text": text})
        assert response.is_success, response.text
    assert site.model.questions[-1].texts("user") == ["walnuts", "more"]
    assert answered(consult(chat, "routed", "lanterns"))
    assert "walnuts" not in sent(chat)
