"""The card, and what the route does with any request."""

import json
import re
import subprocess

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from tests.a2a_protocol.calls import CARD, V1, call, legacy, message, post, replies
from tests.a2a_protocol.clients import SHARED
from tests.harness import ROOT, error_code, new_id

pytestmark = SHARED


@pytest.mark.parametrize(
    ("headers", "url"),
    [
        ({"Host": "agent.test:9000"}, "http://agent.test:9000/a2a"),
        ({"X-Forwarded-Proto": "https, http", "X-Forwarded-Host": "a.test"}, "https://a.test/a2a"),
    ],
)
def test_the_public_card_names_the_address_that_was_used(server, headers, url):
    headers = headers | {"Authorization": ""}
    response = server.http.get(CARD, headers=headers)

    card = response.json()
    assert {card["url"], *(each["url"] for each in card["supportedInterfaces"])} == {url}
    assert card["securitySchemes"]["bearer"]["httpAuthSecurityScheme"] == {"scheme": "bearer"}
    cached = {"If-None-Match": response.headers["etag"]}
    assert server.http.get(CARD, headers=headers | cached).status_code == 304
    assert server.http.get(CARD, headers=cached).status_code == 200


def test_a_call_passes_the_servers_own_checks(server, model):
    body = call("SendMessage", message=message({"text": (prompt := model.script("no"))}))

    def refusal(headers, content=None):
        content = content or json.dumps(body)
        return error_code(server.http.post("/a2a", content=content, headers=V1 | headers))

    assert refusal({"Authorization": "Bearer wrong"}) == (401, "unauthenticated")
    assert refusal({"Origin": "https://other.test"}) == (403, "forbidden")
    assert refusal({"Content-Type": "text/plain"}) == (415, -32005)
    assert refusal({}, json.dumps(body) + " " * 100_000) == (413, "too_large")
    assert not model.asked(prompt)
    huge = json.dumps(call("SendMessage", message=message({"data": [1.5]}))).replace("1.5", "1e999")
    assert server.http.post("/a2a", content=huge, headers=V1).json()["error"]["code"] == -32602
    for content, code in (("{", -32700), ("[]", -32600)):
        assert server.http.post("/a2a/", content=content).json()["error"]["code"] == code


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (call("SendMessage", message=message({"text": " "})), -32602, "blank"),
        (call("SendMessage", message=message({"filename": "a"})), -32602, "one of text"),
        (call("SendMessage", message=message({"url": "https://a.test/a"})), -32602, "No URL"),
        (call("SendStreamingMessage", message=message({"raw": "AAEC"})), -32005, "cannot take"),
        (call("SendMessage", message=message({"text": "a"}, contextId="\n")), -32602, "printable"),
        (call("message/send", message=legacy({"file": {"bytes": "A"}})), -32602, "base64"),
        (call("SendMessage", message=message({"data": [2**53 + 1]})), -32602, "as a string"),
        (call("message/send", message=legacy({"data": {"id": -(10**19) - 1}})), -32602, "string"),
        (call("tasks/get", id="a", historyLength=2**31), -32602, "out of range"),
        (call("GetTask", id="task_-_1_0123456789abcdef"), -32001, "not found"),
        (call("ListTasks", pageSize=101), -32602, "100"),
        (call("GetTaskPushNotificationConfig", taskId="a", id="b"), -32003, "not supported"),
        (call("GetExtendedAgentCard"), -32004, "public card"),
    ],
)
def test_a_bad_call_is_told_why(server, body, code, words):
    [reply] = replies(post(server, body))

    assert (reply["id"], reply["error"]["code"]) == (1, code)
    assert words in reply["error"]["message"]


def test_the_manuals_examples_run_and_the_route_is_in_the_schema(server):
    page = (
        (ROOT / "docs/reference/protocols/a2a.md")
        .read_text()
        .replace("http://127.0.0.1:8080", server.url)
    )
    [commands] = re.findall(r"```sh\n(curl.*?)```", page, re.S)
    commands = commands.replace("curl ", "curl -H 'Authorization: Bearer key-of-ana' ")

    said = subprocess.run(["sh", "-c", commands], capture_output=True, text=True, check=True).stdout

    assert '"supportedInterfaces"' in said and '"TASK_STATE_COMPLETED"' in said
    assert {"/a2a", CARD} <= server.http.get("/openapi.json").json()["paths"].keys()


ODD = st.sampled_from(
    [2**31, -1, 10**400, 1e308, "", "\0", "data:;base64,A", "0001-01-01T00:00:00Z"]
)
DEEP = st.sampled_from([20, 40, 90]).map(lambda n: json.loads('{"a":' * n + "1" + "}" * n))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | ODD | DEEP,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2)
    ),
    max_leaves=3,
)


def places(node):
    for name in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, name
        if isinstance(node[name], dict | list):
            yield from places(node[name])


def sound_calls(task):
    answer = {"approvals": [{"id": "apr_1", "approved": True, "arguments": {}}]}
    about = {"metadata": {"a": 1}, "contextId": new_id()}
    parts = [
        {"text": "hi"},
        {"data": {"a": 1}},
        {"raw": "aGk=", "filename": "a"},
        {"url": "data:,a"},
    ]
    old = [{"text": "hi"}, {"data": {"a": 1}, "metadata": {}}, {"file": {"bytes": "aGk="}}]
    options = {"configuration": {"historyLength": 1}, "metadata": {"b": 2}}
    filters = {"contextId": task["contextId"], "pageSize": 1, "pageToken": "", "status": 3}
    return [
        call("SendMessage", message=message(*parts, **about), **options),
        call("SendStreamingMessage", message=message({"data": answer}, **about)),
        call("SendMessage", message=message({"text": "hi"}, taskId=task["id"])),
        call("message/send", message=legacy(*old) | about, **options),
        call("message/stream", message=legacy({"data": answer}) | about, **options),
        call("ListTasks", statusTimestampAfter="2020-01-01T00:00:00Z", **filters),
        *(call(name, id=task["id"], historyLength=1) for name in ("GetTask", "tasks/get")),
        *(call(name, id=task["id"]) for name in ("CancelTask", "tasks/resubscribe")),
    ]


def test_no_body_gets_an_internal_error_or_hangs(server, pytestconfig):
    task = post(server, call("SendMessage", message=message({"text": "hi"}))).json()["result"][
        "task"
    ]

    @seed(16)
    @settings(
        max_examples=3000 if pytestconfig.getoption("all_pairs") else 100,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def check(data):
        body = sound_calls(task)[data.draw(st.sampled_from(range(10)))]
        spots = list(places(body))
        node, name = spots[data.draw(st.sampled_from(range(len(spots))))]
        node[name] = data.draw(VALUES)

        response = post(server, body)

        assert response.status_code == 200, response.text
        found = replies(response)
        assert found and all(each.get("error", {}).get("code") != -32603 for each in found), body

    check()
