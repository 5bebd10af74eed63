"""A gateway, such as Open WebUI, names the user of each chat."""

import json

import pytest

from tests.harness import Call, new_id
from tests.protocols.chats import Chat
from tests.protocols.clients import refusal, respond

pytestmark = pytest.mark.xdist_group("protocols")


@pytest.mark.parametrize(
    ("key", "headers", "fields", "user"),
    [
        ("webui", {"X-OpenWebUI-User-Id": "cy"}, {"user": "dee"}, "webui:cy"),
        ("webui", {}, {"user": "ana"}, "webui:ana"),
        ("ben", {"X-OpenWebUI-User-Id": "ana", "X-User-Id": "ana"}, {"user": "ana"}, "ben"),
    ],
)
def test_only_a_gateway_may_name_its_user(server, model, key, headers, fields, user):
    chat = Chat(server, model, headers, user=key)
    chat.say(prompt := model.script(Call("whoami")), **fields)
    assert json.loads(model.saw(prompt)[-1][1])["user"] == user


def test_a_gateways_users_are_kept_apart(server, model):
    same = {"X-OpenWebUI-Chat-Id": new_id()}
    cy, dee = (Chat(server, model, same | {"X-User-Id": u}, "webui") for u in ("cy", "dee"))
    cy.use("add_note", text="secret")
    dee.messages = list(cy.messages)
    assert dee.notes() == []
    as_cy = {"Authorization": "Bearer key-of-webui", "X-User-Id": "cy"}
    assert server.session(cy.session, headers=as_cy).json()["turn"] == 1
    for headers in (same, {"X-User-Id": "{{USER_ID}}"}):
        assert refusal(Chat(server, model, headers, "webui").say, "Hi")[0] == 401


def test_a_gateway_names_its_user_on_every_route_that_keeps_anything(server, model):
    key = {"Authorization": "Bearer key-of-webui"}
    respond(server, prompt := model.script(Call("whoami")), user="webui", extra_body={"user": "cy"})
    assert json.loads(model.saw(prompt)[-1][1])["user"] == "webui:cy"
    assert refusal(respond, server, "Hi", user="webui")[0] == 401
    assert server.post("Hi", headers=key).status_code == 401
    assert server.http.get("/v1/models", headers=key).is_success
