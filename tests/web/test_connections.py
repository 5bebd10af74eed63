"""A client that stops short of a whole request is dropped, and no other is. With two workers."""

import http.client
import json
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.harness import Gate, render, wait_for

pytestmark = pytest.mark.xdist_group("connections")
TIMEOUT = 2
PING = b"GET /ping HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /invocations HTTP/1.1\r\nHost: localhost\r\n"
LENGTH = b"Content-Length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("autogen", "sqlite")
    times = {"AGENT_REQUEST_TIMEOUT_SECONDS": TIMEOUT, "AGENT_KEEP_ALIVE_SECONDS": 12}
    server = serve_module(project, ["--workers", "2"], **times)
    wait_for(lambda: server.log.count("Application startup complete") == 2, 240)
    return server


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=40)


def reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()


def test_a_client_that_stalls_is_dropped(server):
    def heard(first, then=None):
        """The statuses that came before the server closed the connection."""
        with connect(server) as connection:
            connection.sendall(first)
            statuses = []
            with suppress(http.client.RemoteDisconnected):
                while True:
                    status, body = reply(connection)
                    statuses.append(json.loads(body)["error"]["code"] if status > 200 else status)
                    if then and len(statuses) == 1:
                        connection.sendall(then)
            return statuses

    def trickled(start):
        with connect(server) as connection:
            connection.sendall(start)
            for _ in range(150):
                try:
                    connection.sendall(b"x")
                except OSError:
                    return "dropped"
                time.sleep(0.2)
        return "kept"

    half_body = POST + LENGTH % 99 + b'{"prompt"'
    cases = {
        "nothing": ([], heard, b""),
        "half a head": ([], heard, PING),
        "half a body": (["request_timeout"], heard, half_body),
        "no last chunk": (
            ["request_timeout"],
            heard,
            POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
        ),
        "kept alive, a blank line": ([200], heard, PING + b"\r\n", b"\r\n"),
        "kept alive, half a head": ([200], heard, PING + b"\r\n", PING),
        "kept alive, half a body": ([200, "request_timeout"], heard, PING + b"\r\n", half_body),
        "half a body that is not read": ([200], heard, PING + LENGTH % 99, b"{"),
        "half a refused body": (["too_large"], heard, POST + LENGTH % 10**9, b"{"),
        "an endless head": ("dropped", trickled, PING + b"X-Slow: "),
        "an endless body that is not read": ("dropped", trickled, PING + LENGTH % 999),
    }
    with ThreadPoolExecutor(len(cases)) as pool:
        running = {name: pool.submit(*case[1:]) for name, case in cases.items()}
    assert {name: done.result() for name, done in running.items()} == {
        name: case[0] for name, case in cases.items()
    }
    assert "Traceback" not in server.log


def test_slow_uploads_replies_and_streams_go_on(server, model):
    gates = [Gate(), Gate()]
    with connect(server) as plain, connect(server) as streamed, connect(server) as upload:
        for connection, gate in zip((plain, streamed), gates, strict=True):
            fields = {"prompt": model.script(gate, "late"), "stream": connection is streamed}
            body = json.dumps(fields).encode()
            connection.sendall(POST + LENGTH % len(body) + body)
        body = b'{"prompt": "hello"}'
        upload.sendall(POST + LENGTH % len(body))
        for byte in body:  # well past the timeout in all
            time.sleep(TIMEOUT / 8)
            upload.sendall(bytes([byte]))
        assert json.loads(reply(upload)[1])["result"] == "re: hello"
        for gate in gates:
            gate.open()
        assert json.loads(reply(plain)[1])["result"] == "late"
        assert b'"type":"done"' in reply(streamed)[1]


def test_an_idle_connection_outlasts_the_time_for_a_request(server):
    with connect(server) as plain, connect(server) as late_body:
        plain.sendall(PING + b"\r\n")
        late_body.sendall(PING + LENGTH % 2)
        assert [reply(plain)[0], reply(late_body)[0]] == [200, 200]
        late_body.sendall(b"{}")
        time.sleep(6)  # uvicorn's own limit is 5
        for connection in (plain, late_body):
            connection.sendall(PING + b"\r\n")
            assert reply(connection)[0] == 200


@pytest.mark.parametrize("piece", [7, 9999])
@pytest.mark.parametrize("protocol", [b"h2c", b"TLS/1.2"])
def test_an_offer_to_upgrade_is_passed_over(server, protocol, piece):
    offer = b"Upgrade: %b\r\nHTTP2-Settings: AAEAAEAA\r\nConnection: Upgrade" % protocol
    body = b'{"prompt": "hello"}'
    whole = b"\r\n" + LENGTH % len(body) + body
    chunked = b"\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    with connect(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for rest in (whole, chunked, b", close" + whole):
            request = POST + offer + rest
            for start in range(0, len(request), piece):
                connection.sendall(request[start : start + piece])
                time.sleep(0.002)
            assert json.loads(reply(connection)[1]).get("result") == "re: hello"
        assert connection.recv(1) == b""


def test_the_body_of_an_offer_is_never_taken_for_a_request(server):
    inner = b"GET /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n"
    offer = PING + b"Connection: Upgrade\r\nUpgrade: h2c\r\n" + LENGTH % len(inner) + inner
    with connect(server) as connection:
        connection.sendall(offer * 3 + PING + b"Connection: close\r\n\r\n")
        assert re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read()) == [b"200"] * 4


def test_curl_with_http2(server):
    command = ["curl", "-sS", "--noproxy", "*", "--http2", "--json", '{"prompt": "hello"}']
    shown = subprocess.check_output([*command, *[f"{server.url}/invocations"] * 2], text=True)
    assert shown.count('"result":"re: hello"') == 2


def test_workers_that_are_told_to_stop_exit_with_0(server):
    server.process.terminate()
    assert server.process.wait(60) == 0
