"""What the oracle cannot show of agents that were written for one user: that several stay apart."""

from concurrent.futures import ThreadPoolExecutor

from tests.faithful import Approve, Call, To, on
from tests.harness import Gate


def last_request(chat):
    return [message.text for message in chat.questions[-1].messages]


@on("strands", "openai-agents")
def test_a_function_is_a_turn_of_its_own_session(site):
    site.chat("in_code").ask("Secret", To("WRITER", "Secret draft"), To("EDITOR", "Secret final"))
    chat = site.chat("in_code")
    reply = chat.ask("Mine", To("WRITER", "My draft"), To("EDITOR", "My final"))
    assert "Secret" not in str(last_request(chat))
    assert (reply["result"], reply["usage"]["input_tokens"]) == ("My final", 20)
    assert "must return the answer" in chat.post("Build").json()["error"]["message"]


@on("strands")
def test_steering_sees_the_window_of_one_session(site):
    ana, ben = site.chat("steered"), site.chat("steered")
    ana.ask("Ana", Call("verify", {}), "Thank you.")
    ben.ask("Refund me", Call("refund", {}), "No.")
    assert not ben.runs
    ana.ask("Refund me", Call("refund", {}), "Yes.")
    assert ana.runs
    for _ in range(2):
        ana.ask("Hello", "Hello.")
    ana.ask("Refund me", Call("refund", {}), "No.")
    assert not ana.runs


@on("strands")
def test_an_offloaded_result_is_one_sessions(site):
    site.chat("offloading").ask("Report", Call("report", {"year": 7}, "hers"), "Long.")
    chat = site.chat("offloading")
    chat.ask("Read", Call("retrieve_offloaded_content", {"reference": "mem_1_hers_0"}), "No.")
    assert "reference not found" in last_request(chat)[-1]


@on("strands")
def test_a_session_manager_serves_only_the_owners_routes(site):
    chat = site.chat("filed")
    assert chat.request("POST", "/own").json() == 2
    chat.ask("Hello", "Hello there.")
    assert last_request(chat) == ["Hello"]
    assert chat.request("POST", "/own").json() == 4


@on("adk")
def test_a_given_state_is_set_again_only_when_it_changes(site):
    chat = site.chat("first_state")
    chat.ask("Figs", Call("add", {"item": "figs"}), "Yes.", context={"temp:code": " and 7"})
    assert "At Corner with ['figs'] and 7." in last_request(chat)[0]
    chat.ask("Move", Call("pay", {}), context={"shop": "Market"})
    assert "At Market with ['figs']." in last_request(chat)[0]
    chat.answer(Approve("Paid."))
    assert chat.runs == [["pay", {"shop": "Market"}]]


@on("strands")
def test_the_server_goes_on_while_a_model_steers(site):
    chat, gate = site.chat("steered_by_model"), Gate()
    verdict = To("COACH", gate, Call("LLMSteering", {"decision": "guide", "reason": "Be kind."}))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(chat.ask, "Send it", verdict, Call("send", {}), "Not yet.")
        gate.wait()
        try:
            assert site.server.http.get("/ping", timeout=20).is_success
        finally:
            gate.open()
        assert turn.result()["usage"]["input_tokens"] == 30
    assert "Be kind." in last_request(chat)[-1]
