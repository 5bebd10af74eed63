"""None of Strands' own defaults ends a job before the server's limit does."""

from tests.faithful import Call, on
from tests.faithful.test_strands import handoff
from tests.harness import error_code

pytestmark = on("strands")
RALLY = [handoff("pong"), "Yours.", handoff("ping"), "Yours."] * 15


def test_a_swarm_makes_sixty_calls(site):
    chat = site.chat("long_jobs")
    assert chat.ask("Play", *RALLY, "Game.")["output"] == "Game."
    assert len(chat.questions) == 61


def test_a_swarm_stops_at_its_owners_limit(site):
    chat = site.chat("long_jobs")
    response = chat.post("Play", *RALLY, "Game.", context={"max_handoffs": 20})
    assert (error_code(response), len(chat.questions)) == ((502, "turn_failed"), 40)


def test_an_agent_goes_deeper_than_python_recurses(site):
    chat = site.chat("forgetful")
    site.model.cue([*(Call("step") for _ in range(400)), "Counted."])
    body = {"prompt": "Count", "session_id": chat.session, "background": True}
    assert chat.request("POST", "/invocations", json=body).status_code == 202
    assert "Counted." in chat.request("GET", f"/sessions/{chat.session}/stream").text
