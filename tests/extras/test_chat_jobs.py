"""The chat page follows a turn that moves to another process."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.conformance.steps import runs
from tests.extras.pages import button, is_running, send, shows
from tests.harness import Call, render, say
from tests.jobs.conftest import model  # noqa: F401
from tests.jobs.helpers import Stall
from tests.stores.relay import Relay

pytestmark = pytest.mark.xdist_group("extras-chat-page")


def test_an_edit_goes_on_with_no_gap_or_repeat(blank, serve, model, tmp_path):  # noqa: F811
    first = serve(render("strands", "sqlite", extras=("chat-page", "jobs")).with_agent("probe"))
    second = serve(first.project, **first.variables)
    opening = say("So.", Call("touch", {"path": str(tmp_path / "touched")}))
    prompt = model.script(opening, Stall("The answer i"), "The reply is 42.")
    with closing(Relay(first.port)) as relay:
        blank.goto(relay.in_front_of({"url": first.url})["url"])
        send(blank, "Mistaken")
        button(blank, "Edit prompt").press("Enter")
        send(blank, prompt)
        is_running(blank, prompt, "So.", "The answer i")
        relay.target = second.port
        first.kill()
        relay.drop_connections()
        for _ in ("live", "saved"):
            shows(blank, prompt, "So.", "The reply is 42.")
            expect(blank.locator(".tool")).to_have_count(1)
            expect(blank.get_by_role("alert")).to_be_empty()
            expect(blank.get_by_label("Message")).to_have_value("")
            blank.reload()
    assert (runs(tmp_path / "touched"), model.prompts_seen(prompt)) == (1, [prompt])
