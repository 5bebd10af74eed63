"""Which of a tool's exceptions the model may read."""

import ipaddress
import json
import os
from datetime import date

import pytest
from pydantic import TypeAdapter

from app.server.adapters.tool_errors import tool_failure
from app.server.core.errors import ToolError


class ClosedError(Exception):
    pass


class OutageError(ConnectionError):
    pass


def told(tool, corrects=True):
    with pytest.raises(Exception) as caught:
        tool()
    return tool_failure(caught.value, corrects=corrects)


def raising(error):
    def tool():
        raise error

    return tool


def rewording(words):
    def tool():
        try:
            date.fromisoformat("secret")
        except ValueError as error:
            raise ValueError(words(error)) from None

    return tool


@pytest.mark.parametrize("kind", [ValueError, TypeError, IndexError, ClosedError, ToolError])
def test_what_the_owner_raises_to_correct_a_call_is_read(kind):
    assert told(raising(kind("Pick a weekday."))) == "Error: Pick a weekday."


def test_also_in_place_of_a_librarys_error():
    assert told(rewording(lambda _: "Write YYYY-MM-DD.")) == "Error: Write YYYY-MM-DD."


def test_but_not_where_the_framework_would_hide_it():
    assert told(raising(ValueError("secret")), False) == "Error: the tool failed with ValueError."


@pytest.mark.parametrize(
    "tool",
    [
        lambda: int("secret"),
        lambda: {}["secret"],
        lambda: os.stat("secret"),
        lambda: ipaddress.ip_address("secret"),
        lambda: TypeAdapter(int).validate_python("secret"),
        raising(json.JSONDecodeError("secret", "", 0)),
        raising(ConnectionError("postgres://app:secret@db")),
        raising(OutageError("secret")),
        raising(RuntimeError("secret")),
        rewording(lambda error: f"It failed: {error}"),
        rewording(repr),
    ],
)
def test_what_a_library_or_a_connection_says_is_hidden(tool):
    assert told(tool).startswith("Error: the tool failed with ")
    assert "secret" not in told(tool)
