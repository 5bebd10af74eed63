"""scripts/traffic.py, on cassettes that are written here."""

import base64
import gzip
import json
import sys
from importlib import import_module

import pytest
import yaml

from app.server.providers import remedies
from tests.harness import ROOT

URL = "https://models.example/v1/messages?key=secret"
REQUEST = {"model": "claude", "messages": [{"role": "user", "content": "hi"}]}


def reply(reason):
    return {"content": [{"type": "text", "text": "So"}], "stop_reason": reason}


def write_each_format(folder, reason):
    asked, answered, ok = json.dumps(REQUEST), json.dumps(reply(reason)), {"status": {"code": 200}}
    parsed = {
        "request": {"uri": URL, "parsed_body": REQUEST},
        "response": ok | {"parsed_body": reply(reason)},
    }
    other = {"request": {"uri": "https://models.example/token", "body": None}, "response": ok}
    (folder / "pydantic.yaml").write_text(yaml.dump({"interactions": [parsed, other]}))
    requests = [{"uri": URL, "body": asked.encode()}]
    responses = [ok | {"body": {"string": gzip.compress(answered.encode())}}]
    both = yaml.dump({"requests": requests, "responses": responses})
    (folder / "langchain.yaml.gz").write_bytes(gzip.compress(both.encode()))
    (folder / "ruby.yml").write_text(
        f"http_interactions:\n- request: {{uri: '{URL}', body: {{string: '{asked}'}}}}\n"
        "  response:\n    status: {code: 200}\n"
        f"    body: {{string: !binary '{base64.b64encode(answered.encode()).decode()}'}}\n"
    )
    (folder / "other.yaml").write_text("[1, 2]")


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr(sys, "argv", ["traffic.py", str(tmp_path)])
    monkeypatch.setattr(remedies, "QUIRKS", {})
    return lambda: (import_module("traffic").main(), capsys.readouterr().out.splitlines())


def test_traffic_that_fits(play, tmp_path):
    write_each_format(tmp_path, "end_turn")
    assert play() == (0, ["3 played, 1 skipped, 0 mismatches"])


def test_each_mismatch_is_reported(play, tmp_path):
    write_each_format(tmp_path, "new_reason")
    status, lines = play()
    mismatch = "call 1: reply: taken as complete, with the finish reason new_reason"
    names = "langchain.yaml.gz", "pydantic.yaml", "ruby.yml"
    assert lines[:-1] == [f"{tmp_path / name}, {mismatch}" for name in names]
    assert (status, lines[-1]) == (1, "3 played, 1 skipped, 3 mismatches")


def test_a_wire_that_loses_text_is_caught(play, tmp_path, monkeypatch):
    write_each_format(tmp_path, "end_turn")
    monkeypatch.setattr(
        "app.server.providers.wires.anthropic._write", lambda _: {"type": "text", "text": "-"}
    )
    assert "request: the user's 'hi' is lost" in play()[1][0]


@pytest.mark.parametrize(("text", "words"), [("a: [", "cannot be read"), ("a: 1", "no model call")])
def test_a_folder_that_cannot_be_played_does_not_pass(play, tmp_path, capsys, text, words):
    (tmp_path / "one.yaml").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        play()
    assert words in capsys.readouterr().err
