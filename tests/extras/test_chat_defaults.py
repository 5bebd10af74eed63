"""The chat page with an agent that has filters, and with an approved call whose turn fails."""

import pytest
from playwright.sync_api import expect

from tests.extras.pages import button, send, shows
from tests.harness import Call, Fail, render, say

pytestmark = pytest.mark.xdist_group("extras-chat-page")
NUMBER = "4417-2290-8831"
KEEP_ALL_TEXT = """() => {
  window.drawn = "";
  const keep = () => (window.drawn += document.body.textContent);
  new MutationObserver(keep).observe(document.body, {
    childList: true, subtree: true, characterData: true,
  });
}"""


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(render("langgraph", extras=("chat-page",)).with_agent("filtering"))


@pytest.fixture
def page(blank, server):
    blank.goto(server.url)
    return blank


def test_what_a_filter_removes_is_never_drawn(page, model):
    page.evaluate(KEEP_ALL_TEXT)
    send(page, prompt := model.script(say(f"On {NUMBER}.", Call("lookup")), f"It is {NUMBER}."))
    shows(page, prompt, "On [hidden].", "It is [hidden].")
    drawn = page.evaluate("window.drawn")
    assert "Account [hidden]" in drawn
    assert NUMBER not in drawn


def test_an_approved_call_stays_beside_the_error(page, model):
    send(page, prompt := model.script(Call("clear_notes"), Fail()))
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("stay in the conversation")
    expect(page.locator(".tool")).to_contain_text("clear_notes")
    shows(page, prompt)
    send(page, later := model.script("Yes."))
    shows(page, prompt, later, "Yes.")
