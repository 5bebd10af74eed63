import pytest
from playwright.sync_api import expect

from tests.extras.pages import button, drawn, row, send, session_of, shows
from tests.extras.services import bearer
from tests.harness import Call, Fail, Gate, error_code, new_id, render, say

pytestmark = pytest.mark.xdist_group("extras-chat-page")
NAME = "Tom & <b>Jerry</b>"
USERS = [f"user{number}" for number in range(30)]


@pytest.fixture(scope="module")
def server(serve_module):
    project = render(extras=("chat-page",)).edited(
        "app/server/project.py", 'name="project"', f"name={NAME!r}"
    )
    keys = ",".join(f"{user}:{user}" for user in USERS)
    return serve_module(project, AGENT_AUTH="api-key", AGENT_API_KEYS=keys)


@pytest.fixture
def key():
    return USERS.pop()


@pytest.fixture
def page(blank, server, key):
    blank.goto(server.url)
    expect(blank.get_by_role("alert")).to_have_text("This server needs an API key or token.")
    blank.keyboard.type(f" {key} \n")  # the field has the focus
    expect(blank.get_by_role("alert")).to_be_empty()
    return blank


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_a_reply_streams_and_is_there_after_a_reload(page, model):
    gate = Gate()
    prompt = model.script(say("One moment.", Call("add_note", {"text": "milk"})), gate, "Noted.")
    send(page, prompt)
    expect(page.locator(".tool summary")).to_have_text("add_noteSaved.")
    expect(page.locator(".assistant")).to_have_text("One moment.")
    gate.open()
    shows(page, prompt, "One moment.", "Noted.")
    expect(button(page, "Regenerate")).to_be_visible()
    streamed = drawn(page.locator(".turn"))
    page.reload()
    shows(page, prompt, "One moment.", "Noted.")
    assert drawn(page.locator(".turn")) == streamed
    send(page, "Next")
    shows(page, prompt, "One moment.", "Noted.", "Next", "re: Next")
    assert model.prompts_seen(prompt) == [prompt, "Next"]


def test_text_is_never_html(page, model):
    markup = '<img src="x"><b>bold</b> &amp; 日本語 🙂'
    calls = [Call("add_note", {"text": markup}), Call("list_notes")]
    send(page, model.script(*calls, markup, prompt=markup))
    shows(page, markup, markup.replace("&amp;", "&"))
    expect(page.get_by_role("link")).to_have_text(markup)
    expect(page.get_by_role("heading")).to_have_text(NAME)
    assert page.locator("b, main img, aside img").count() == 0
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b></b>'")


def test_approvals_survive_a_reload_and_work_by_keyboard(page, model):
    prompt = model.script([Call("clear_notes"), Call("clear_notes")], "Done.")
    send(page, prompt)
    expect(button(page, "Approve")).to_have_count(2)
    page.reload()
    expect(page.locator(".approval").first).to_be_focused()
    expect(button(page, "Send")).to_be_disabled()
    for pressed in ("Enter", "Tab", "Enter", "Tab", "Tab", "Enter"):  # nothing, approve, deny
        page.keyboard.press(pressed)
    shows(page, prompt, "Done.")
    results = page.locator(".tool .result").all_text_contents()
    assert results == ["Cleared.", "The user denied this tool call."]
    expect(page.get_by_label("Message")).to_be_focused()


def test_stop_undoes_the_turn_and_gives_the_prompt_back(page, model):
    prompt = model.script(Call("add_note", {"text": "milk"}), gate := Gate())
    send(page, prompt)
    gate.wait()
    button(page, "Stop").click()
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    expect(page.get_by_role("alert")).to_contain_text("already run: add_note")
    expect(page.get_by_label("Message")).to_have_value(prompt)
    shows(page)
    gate.open()


def test_a_failed_resume_leaves_the_session_usable(page, model):
    send(page, first := model.script(Call("clear_notes"), Fail()))
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("stay in the conversation")
    send(page, again := model.script("They are gone."))
    shows(page, first, again, "They are gone.")
    assert model.asked(again)[0].texts("tool") == ["Cleared."]


def test_a_lost_session_is_said_to_be_lost(page, server, key, model):
    send(page, "First")
    shows(page, "First", "re: First")
    address = page.url
    server.session(session_of(page), "DELETE", headers=bearer(key))
    send(page, prompt := new_id())
    expect(page.get_by_role("alert")).to_contain_text("lost or erased")
    assert not model.asked(prompt)
    page.goto(address)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("lost or erased")
    send(page, prompt)
    shows(page, prompt, f"re: {prompt}")


def test_a_turn_made_elsewhere_is_shown_before_going_on(page, server, key):
    send(page, "First")
    shows(page, "First", "re: First")
    server.ask("Elsewhere", session_of(page), bearer(key))
    send(page, "Mine")
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    shows(page, "First", "re: First", "Elsewhere", "re: Elsewhere")
    expect(page.get_by_label("Message")).to_have_value("Mine")


def test_a_broken_connection_keeps_the_prompt(page):
    page.context.set_offline(True)
    send(page, "Hello")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.get_by_label("Message")).to_have_value("Hello")
    page.context.set_offline(False)
    send(page, "Hello")
    shows(page, "Hello", "re: Hello")


def test_sessions_are_listed_opened_and_deleted(page, server, key, model):
    odd = "a/b #?%+é"
    server.ask("Oldest", odd, bearer(key))
    for number in range(50):
        server.ask(f"Chat {number}", headers=bearer(key))
    page.reload()
    send(page, model.script(gate := Gate(), "Late."))
    gate.wait()
    button(page, "Show older").click()
    page.get_by_role("link", name="Oldest").click()
    shows(page, "Oldest", "re: Oldest")
    gate.open()
    send(page, "More")
    shows(page, "Oldest", "re: Oldest", "More", "re: More")
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete Oldest").click()
    shows(page)
    assert error_code(server.session(odd, headers=bearer(key)))[0] == 404


def test_a_phone_in_dark_mode(page, model):
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    long = "w" * 900
    prompt = model.script(Call("add_note", {"text": long}), Call("list_notes"), f"{long} end")
    send(page, prompt)
    shows(page, prompt, f"{long} end")
    expect(button(page, "Send")).to_be_in_viewport(ratio=1)
    for part in ("html", "#log"):
        assert page.locator(part).evaluate("node => node.scrollWidth <= node.clientWidth")
    assert page.locator("#log").evaluate("n => n.scrollHeight - n.scrollTop - n.clientHeight") < 2
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 29)")
    expect(button(page, "New chat")).to_be_hidden()
    button(page, "Sessions").click()
    button(page, "New chat").click()
    shows(page)


def test_signing_in_keeps_what_was_typed(blank, server, key):
    blank.goto(server.url)
    expect(blank.get_by_role("alert")).to_contain_text("needs an API key")
    send(blank, "Early")
    expect(blank.get_by_label("API key")).to_be_focused()
    for wrong in ("wrong", "ключ"):
        sign_in(blank, wrong)
        expect(blank.get_by_role("alert")).to_contain_text("That key was not accepted")
    sign_in(blank, key)
    expect(blank.get_by_role("status")).to_have_text(f"Signed in as {key}")
    expect(blank.get_by_role("alert")).to_be_empty()
    blank.keyboard.press("Enter")
    shows(blank, "Early", "re: Early")

    address = blank.url
    button(blank, "Sign out").click()
    expect(blank.get_by_role("alert")).to_contain_text("needs an API key")
    shows(blank)
    expect(blank.get_by_role("link")).to_have_count(0)
    blank.goto(address)  # a bookmark opens once its user is known
    sign_in(blank, key)
    shows(blank, "Early", "re: Early")


def test_a_draft_belongs_to_its_chat_and_user(page, key):
    box, other = page.get_by_label("Message"), USERS.pop()
    send(page, "First")
    shows(page, "First", "re: First")
    box.fill("For the first chat")
    button(page, "New chat").click()
    expect(box).to_have_value("")
    box.fill("For a new chat")
    page.get_by_role("link", name="First").click()
    expect(box).to_have_value("For the first chat")
    page.reload()
    expect(box).to_have_value("For the first chat")

    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    shows(page, "First", "re: First")
    sign_in(page, other)
    expect(page.get_by_role("status")).to_have_text(f"Signed in as {other}")
    shows(page)
    expect(box).to_have_value("")
    expect(page.get_by_role("link")).to_have_count(0)
    expect(page.get_by_role("alert")).to_be_empty()
    sign_in(page, key)
    expect(box).to_have_value("For a new chat")


def test_the_list_shows_what_runs_or_waits_and_renames(page, server, key, model):
    send(page, prompt := model.script(gate := Gate(), Call("clear_notes")))
    expect(row(page, prompt)).to_contain_text("Running")
    session = session_of(page)
    button(page, "New chat").click()
    page.once("dialog", lambda dialog: dialog.accept(" Spring <i>cleaning</i> "))
    button(page, f"Rename {prompt}").press("Enter")
    title = "Spring <i>cleaning</i>"
    expect(row(page, title)).to_contain_text("Running")
    gate.open()
    expect(row(page, title)).to_contain_text("Waiting")
    expect(button(page, f"Rename {title}")).to_be_focused()
    assert server.session(session, headers=bearer(key)).json()["title"] == title


def test_the_page_can_be_turned_off(serve):
    server = serve(render(extras=("chat-page",)), AGENT_CHAT_PAGE="False")
    for path in ("/", "/chat-page/page.js", "/chat-page/caller"):
        assert error_code(server.http.get(path)) == (404, "not_found")
