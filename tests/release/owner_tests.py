"""An owner's tests, which use all that the release's `tests.server` offered them."""

from tests.server.model import Call, Model, RefusalError


def test_my_prompts_and_answers(server, model, monkeypatch):
    assert isinstance(model, Model)
    monkeypatch.setattr(model, "prefix", "Shop: ")
    monkeypatch.setattr(model, "answer", lambda: "Anything else?")
    server.skip_without("add_note")
    first, second = model.script(Call("add_note", {"text": "tea"})), model.script()

    session = server.ask(first, user="ben")["session_id"]

    assert server.ask(second, session, user="ben")["result"] == "Anything else?"
    assert first.startswith("Shop: ")
    assert model.prompts_seen(second) == [first, second]
    assert model.asked(second) == model.questions[-1:]
    assert model.questions[-1].texts("user") == [first, second]
    assert server.read(session, user="ben").json()["turn"] == 2


def test_a_refusal(server, model):
    response = server.post(model.script(RefusalError(400, "No.")))

    assert response.json()["error"]["code"] == "turn_failed"


def test_my_route_and_setting(server):
    key = server.settings.key_prefix.get_secret_value()

    me = server.http.get("/me", headers={"Authorization": f"Bearer {key}ana"})

    assert me.json()["user"] == "ana"
