"""What ADK agents share between sessions, and what they must not share between users."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faithful import Call, on
from tests.faithful.test_adk import results
from tests.harness import Fail, Gate, error_code, new_id, render

pytestmark = on("adk")


def prefer(name, value):
    return Call("prefer", {"name": name, "value": value})


def kept(chat):
    return {item["text"]: item["id"] for item in chat.request("GET", "/memory").json()["items"]}


def test_sessions_of_one_user_that_write_at_once_lose_nothing(site):
    first, gate = site.chat("user_memory"), Gate()
    second = site.chat("user_memory", user=first.user)
    first.ask("Hello", prefer("units", "feet"), "Kept.")
    slow = site.model.script([prefer("flag", "red"), Call("log", {"text": "A"})], gate, "Kept.")
    quick = site.model.script([prefer("units", "metric"), Call("log", {"text": "B"})], "Kept.")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(first.ask, slow)
        gate.wait()
        second.ask(quick)
        gate.open()
        held.result()
    second.ask("Again", Call("log", {"text": "C"}), "Kept.")
    assert "Units: metric. Flag: red." in second.questions[0].texts("system")[0]
    assert json.loads(results(second)[0])["version"] == 2


def test_memory_keeps_nothing_of_a_failed_turn_nor_what_was_deleted(site):
    chat = site.chat("user_memory")
    assert chat.post("Lost", prefer("units", "feet"), Fail(400, "No.")).status_code == 502
    assert kept(chat) == {}
    chat.ask("A secret", prefer("units", "metric"), "Kept.")
    assert kept(chat).keys() == {"A secret", "Kept.", 'user:units = "metric"'}
    assert chat.request("DELETE", "/memory").status_code == 204
    chat.ask("Hello", "Hi.")
    assert "Units: ." in chat.questions[0].texts("system")[0]
    assert kept(chat).keys() == {"Hello", "Hi."}


def test_conversations_never_fill_a_users_memory(site):
    chat = site.chat("user_memory")
    for _ in range(2):
        chat.ask("Talk", Call("chatter", {"count": 600}), "Talked.")
    chat.ask("Newest", Call("remember", {"fact": "Likes herons"}), "Kept.")
    texts = kept(chat)
    assert len(chat.request("GET", "/memory").json()["items"]) == 501
    assert {"Newest", "Likes herons", "remark599"} <= texts.keys()
    assert "remark0" not in texts


def test_the_local_user_has_user_keys_and_artifacts_too(framework, serve, model):
    server = serve(render(framework, extras=("memory",)).with_agent("faithful/keeping"))
    for had in ("had None and None", "had 1 and 1"):
        calls = server.ask(model.script(Call("keep", {"name": "user:a"})), new_id())["tool_calls"]
        assert calls[0]["result"] == had


def test_a_message_is_never_left_out_of_a_full_memory(site):
    chat = site.chat("keeping")
    assert error_code(chat.post("Lost", Call("fill"))) == (409, "memory_full")
    chat.ask("Oldest", "Older")
    chat.ask("Herons", Call("fill"), "Newest")
    assert kept(chat).keys() == {"A fact", "Herons", "Newest"}
    chat.ask("Which birds?", Call("load_memory", {"query": "herons"}))
    assert '{"text": "Herons"}' in chat.questions[-1].texts("tool")[-1]


def test_an_app_key_is_refused(site):
    refused = site.chat("keeping").post("Keep", Call("keep", {"name": "app:a"}))
    assert error_code(refused) == (502, "turn_failed")
    assert "Drop the prefix" in refused.text


@pytest.mark.parametrize("how", ["session", "user_key", "memory"])
def test_a_module_level_service_never_shows_one_user_anothers_data(site, how):
    first, second = site.chat("own_runner"), site.chat("own_runner")
    first.ask("Go", Call("consult", {"how": how, "text": "my secret"}))
    refused = second.post("Go", Call("consult", {"how": how, "text": "secret?"}))
    assert error_code(refused) == (502, "turn_failed")
    assert "another caller's data" in refused.text
    assert "my secret" not in str([question.body for question in second.questions])


@pytest.mark.parametrize("how", ["fresh", "by_user"])
def test_a_module_level_runner_that_keeps_users_apart_is_served(site, how):
    for _ in range(2):
        chat = site.chat("own_runner")
        chat.ask("Go", Call("consult", {"how": how, "text": "Well?"}), "Advice.", "Done.")
        assert results(chat) == ["Advice."]
