"""The page /console in Chromium."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
import yaml
from playwright.sync_api import expect

from tests.extras import staff
from tests.extras.pages import button, middle_of, sign_in
from tests.extras.services import bearer
from tests.extras.staff import Customer, card, link, open_as
from tests.harness import Call, Fail, new_id

pytestmark = pytest.mark.xdist_group("extras-console-page")
MARKUP = '<img src="x"><b class="own">bold</b> &amp; *日本語*'
SOON = "const after = setTimeout; setTimeout = (f, ms) => after(f, ms === 5000 ? 200 : ms)"


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(staff.project(), **staff.VARIABLES)


@pytest.fixture
def page(blank):
    """Its inbox refreshes often."""
    blank.add_init_script(SOON)
    return blank


@pytest.fixture
def customer(server, model):
    yield (made := Customer(server, model))
    server.http.delete(f"/admin/users/{made.name}", headers=bearer("olga"))


def test_a_double_click_decides_one_call_and_its_card_stays(page, server, customer):
    large, small = customer.wants(900), customer.wants(5, MARKUP, MARKUP)
    open_as(page, server, "mia")
    expect(page.get_by_role("link")).to_have_text(["Inbox"])
    expect(card(page, 5).locator(".said")).to_have_text([MARKUP, MARKUP])
    expect(card(page, 5)).to_contain_text(f"refund for {customer.name}")
    place, before = middle_of(button(card(page, 5), "Approve")), card(page, 900).bounding_box()
    page.mouse.dblclick(*place)
    expect(card(page, 5).locator(".verdict")).to_have_text("Approved.")
    assert customer.results(small) == ["Refunded 5."]
    for _ in range(3):
        page.wait_for_event("request", lambda request: "/approvals?" in request.url)
    expect(card(page, 5).locator(".verdict")).to_have_text("Approved.")
    expect(page.locator("#waiting")).to_have_text("No new calls.")
    assert card(page, 900).bounding_box() == before
    assert customer.read(large).json()["approvals"]
    card(page, 900).get_by_label("Reason").fill("Too much")
    page.keyboard.press("Enter")
    expect(card(page, 900).locator(".verdict")).to_have_text("Denied: Too much")
    assert "Too much" in customer.results(large)[0]


def test_edits_last_a_reload_and_a_call_is_decided_by_keyboard(page, server, customer):
    session = customer.wants(900)
    open_as(page, server, "mia")
    button(page, "Edit").click()
    page.get_by_label("Arguments", exact=True).fill('{"amount": 9')
    button(page, "Approve").press("Enter")
    expect(page.locator("textarea:invalid")).to_be_focused()
    page.get_by_label("Arguments", exact=True).fill('{"amount": 9}')
    page.reload()
    expect(page.get_by_role("heading", name="Inbox")).to_be_focused()
    for pressed in ("Enter", "Tab", "Tab", "Enter"):  # nothing, the arguments, approve
        page.keyboard.press(pressed)
    expect(page.locator(".verdict")).to_have_text("Approved with your arguments.")
    expect(card(page, 900)).to_be_focused()
    assert customer.results(session) == ["Refunded 9."]


def test_a_refresh_moves_nothing_and_takes_no_focus(page, server, customer):
    open_as(page, server, "mia")
    expect(page.locator("#waiting")).to_have_text("Nothing waits for you.")
    customer.wants(1)
    expect(card(page, 1)).to_be_visible()
    expect(page.get_by_role("heading", name="Inbox")).to_be_focused()
    taken = customer.wants(2)
    button(page, "Show new").click()
    expect(card(page, 2)).to_be_focused()
    (reason := card(page, 1).get_by_label("Reason")).fill("Half a sen")
    before = reason.bounding_box()
    [waiting] = customer.read(taken).json()["approvals"]
    server.http.post(f"/approvals/{waiting['id']}", json={"approved": True}, headers=bearer("max"))
    customer.wants(3)
    expect(card(page, 2)).to_contain_text("No longer waiting")
    expect(button(card(page, 2), "Approve")).to_be_disabled()
    expect(page.locator("#waiting")).to_have_text("1 new call.")
    expect(reason).to_be_focused()
    assert (reason.bounding_box(), reason.input_value()) == (before, "Half a sen")


def test_a_call_on_a_later_page_is_not_taken_for_gone(page, server, customer):
    customer.wants(1), customer.wants(2)
    page.route("**/approvals?*", lambda route: route.continue_(url=f"{route.request.url}&limit=1"))
    open_as(page, server, "mia")
    button(page, "Show older").click()
    expect(card(page, 1)).to_be_focused()
    customer.wants(3)
    expect(page.locator("#waiting")).to_have_text("1 new call.")
    expect(page.locator(".verdict")).to_have_text(["", ""])
    page.unroute_all(behavior="ignoreErrors")


def test_nothing_passes_to_the_next_user(page, server, customer):
    session = customer.wants(7)
    open_as(page, server, "olga")
    page.get_by_label("Reason").fill("A private doubt")
    link(page, "Conversation").click()
    expect(page.locator("#view")).to_contain_text("refund waits for the role “manager”")
    button(page, "Sign out").click()
    expect(page.locator("#view")).to_have_text("You have signed out.")
    assert "doubt" not in page.evaluate("JSON.stringify(sessionStorage)")
    assert session not in page.url
    sign_in(page, "mia")
    expect(page.get_by_label("Reason")).to_have_value("")
    page.get_by_label("Reason").fill("Mia's doubt")
    sign_in(page, "max")  # with no sign-out
    expect(page.get_by_label("Reason")).to_have_value("")
    page.goto(f"{server.url}/console#view=usage")
    expect(page.locator("#view")).to_contain_text("needs the role “operator”")
    sign_in(page, "ana")
    expect(page.locator("#view")).to_have_text("The console is for staff, and you have no role.")
    expect(page.get_by_role("link")).to_have_count(0)


def test_a_lost_connection_is_no_empty_list_and_no_decision(page, server, customer):
    session = customer.wants(7)
    page.route("**/approvals?*", lambda route: route.abort())
    open_as(page, server, "olga")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.locator("#view")).to_have_text("Loading…")
    page.unroute("**/approvals?*")
    expect(card(page, 7)).to_be_visible()
    page.context.set_offline(True)
    button(page, "Approve").click()
    expect(card(page, 7)).to_contain_text("No answer came")
    expect(page.locator("#waiting")).to_be_hidden()
    page.context.set_offline(False)
    expect(page.locator("#waiting")).to_be_visible()
    button(page, "Approve").press("Enter")
    assert customer.results(session) == ["Refunded 7."]
    page.route("**/admin/sessions?*", lambda route: route.fulfill(status=500), times=1)
    link(page, "Conversations").click()
    expect(page.locator("#view")).to_contain_text("This could not be loaded.")
    button(page, "Try again").press("Enter")
    expect(page.locator(".found li")).to_have_count(1)


def test_conversations_are_found_in_pages(page, server, customer):
    customer.says("Wrong.", prompt=MARKUP)
    customer.rates(1, "down")
    failed = customer.says(Fail(), session=new_id(), status=502)
    for _ in range(24):
        customer.says("Paid.", session=new_id(), agent="billing")
    open_as(page, server, "olga", view="conversations")

    def find(**choices):
        for name in ("Agent", "Status", "Rating"):
            page.get_by_label(name, exact=True).select_option(choices.get(name, ""))
        page.get_by_label("User", exact=True).fill(choices.get("User", customer.name))
        page.keyboard.press("Enter")
        return page.locator(".found a")

    expect(page.locator(".found a")).to_have_count(25)
    link(page, "Older").click()
    expect(page.locator(".found a")).to_have_text([MARKUP])
    expect(find(Agent="billing")).to_have_count(24)
    expect(find(Rating="down")).to_have_text([MARKUP])
    expect(find(Status="failed")).to_have_text([failed])
    find(User="nobody")
    expect(page.locator("#view")).to_contain_text("No conversation matches.")


def test_a_conversation_has_its_ratings_failures_files_and_earlier_turns(page, server, customer):
    customer.session = "a/b ?#&/turns/1"
    customer.says(Call("export", {"name": "a.txt", "hexadecimal": "6869", "tell": True}), "Here.")
    for _ in range(20):
        customer.says("Fine.")
    customer.says(Fail(400, "Not today"), status=502)
    customer.says("Wrong.")
    customer.session, name = quote(customer.session, safe=""), customer.session
    customer.rates(22, "down", MARKUP)
    customer.says("**Right.**", session=name, from_turn=21)
    open_as(page, server, "olga", view="conversation", user=customer.name, session=name)
    replaced = page.get_by_role("region", name="Turn 22", exact=True)
    expect(replaced).to_contain_text("rated down")
    expect(replaced.locator(".said")).to_have_text(MARKUP)
    expect(page.locator(".turn").last.locator("strong")).to_have_text("Right.")
    button(page, "Show earlier turns").click()
    expect(page.locator(".turn")).to_have_count(24)
    with page.expect_download() as started:
        button(page, "Download a.txt").click()
    assert started.value.path().read_bytes() == b"hi"
    link(page, "Steps of failed turn 22").click()
    page.locator(".step > summary").click()
    expect(page.locator(".step")).to_contain_text("Not today")
    link(page, "Attempt 2, saved").click()
    expect(page.get_by_role("heading", name="Turn 22", exact=True)).to_be_focused()


def test_a_turn_is_a_timeline_of_what_was_really_sent(page, server, customer, model):
    forgotten, kept = customer.says("One."), customer.says("Two.")
    question = model.script(Call("track", {"order": 7}), MARKUP)
    prompt = customer.says(Call("ask_warehouse", {"question": question}), "Soon.")
    open_as(page, server, "olga", view="turn", user=customer.name, session=customer.session, turn=3)
    page.set_viewport_size({"width": 360, "height": 700})
    steps = page.locator(".timeline > li")
    expect(page.locator(".timeline > li > .step .badge:first-child")).to_have_text(
        ["model", "tool", "model"]
    )
    expect(steps.nth(1).locator("li .badge:first-child")).to_have_text(["model", "tool", "model"])
    (first := steps.first.locator("summary").first).press("Enter")
    for text in ("1 turn left out", "tokens in", "$0.0"):
        expect(first).to_contain_text(text)
    expect(steps.first.locator(".left-out")).to_contain_text("1 earlier turn")
    steps.first.get_by_text("The request as sent").press("Enter")
    sent = steps.first.locator(".folded pre")
    assert yaml.safe_load(sent.inner_text()) == model.asked(prompt)[0].body
    assert kept in (shown := steps.first.locator(".said").all_inner_texts())
    assert forgotten not in shown
    steps.nth(1).locator("summary").first.press("Enter")
    expect(steps.nth(1).locator("pre").nth(1)).to_have_text(MARKUP)
    assert page.locator("#view").evaluate("view => view.scrollWidth === view.clientWidth")


def test_an_unknown_cost_is_not_drawn_as_zero(page, server, customer):
    customer.says("Paid.", agent="billing")
    open_as(page, server, "olga", view="usage", user=customer.name, days=7)
    expect(page.locator(".facts")).to_contain_text("cost unknown")
    expect(page.locator("#view")).not_to_contain_text("$")
    bars = page.get_by_role("img", name="Cost by UTC day").locator("div")
    expect(bars).to_have_class([*[""] * 6, "unknown"])
    first = datetime.now(UTC).date() - timedelta(6)
    expect(bars.first).to_have_attribute("title", f"{first}: none counted")
    customer.says("Hello.", session=new_id())
    button(page, "Show").click()
    expect(page.locator(".facts")).to_contain_text("cost at least $0.0")
    for name in ("Tokens by UTC day", "Cost by UTC day"):
        expect(page.get_by_role("img", name=name).locator(".part0").last).to_be_visible()


def test_a_case_is_downloaded_after_a_warning(page, server, customer):
    prompt = customer.says("Hello.")
    open_as(page, server, "olga", view="conversation", user=customer.name, session=customer.session)
    button(page, "Download as a case").click()
    expect(page.get_by_role("dialog")).to_contain_text("will enter the repository")
    with page.expect_download() as started:
        button(page, "Download").click()
    assert started.value.suggested_filename == f"{customer.session}.yaml"
    assert yaml.safe_load(started.value.path().read_text())["turns"][0]["prompt"] == prompt


def test_a_user_is_erased_only_once_their_name_is_typed(page, server, customer):
    customer.says("Hello.")
    open_as(page, server, "olga", view="conversation", user=customer.name, session=customer.session)
    link(page, "Erase this user").click()
    button(page, "Erase…").click()
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("Enter")
    page.keyboard.type(f"\n{customer.name[:-1]}\n")
    expect(page.locator("dialog .danger:disabled")).to_be_visible()
    assert customer.read(customer.session).status_code == 200
    page.keyboard.type(f"{customer.name[-1]}\n")
    expect(page.locator("#erased")).to_have_text(f"“{customer.name}” has been erased.")
    assert customer.read(customer.session).status_code == 404
    page.get_by_label("User", exact=True).fill("no/body?")
    page.keyboard.type("\nno/body?\n")
    expect(page.get_by_role("dialog")).to_contain_text("Nothing is stored for this user.")


def test_behind_a_proxy_that_has_a_prefix_and_signs_in(page, server, customer):
    signed_in, outside = ["olga"], []

    def forward(route):
        request = route.request
        if "/desk/" not in request.url:
            outside.append(request.url)
        path, headers = request.url.partition("/desk")[2], bearer(signed_in[-1])
        answer = server.http.request(request.method, path, headers=headers)
        route.fulfill(status=answer.status_code, headers=dict(answer.headers), body=answer.content)

    customer.wants(7)
    page.route("**/*", forward)
    page.goto(f"{server.url}/desk/console")
    link(page, "Conversation").click()
    link(page, "Steps of turn 1").click()
    expect(page.locator(".step").first).to_be_visible()
    link(page, "Inbox").click()
    page.get_by_label("Reason").fill("A private doubt")
    signed_in.append("mia")
    expect(page.get_by_role("status")).to_have_text("Signed in as mia")
    expect(page.get_by_label("Reason")).to_have_value("")
    page.unroute_all(behavior="ignoreErrors")
    assert not outside


@pytest.mark.all_pairs
@pytest.mark.parametrize("auth", [None, "none", "header"])
def test_with_no_key(page, serve, model, auth):
    variables = {"AGENT_AUTH": auth} if auth else {}
    if auth == "header":
        variables |= {"AGENT_USER_HEADER": "X-Who", "AGENT_ROLES": "mia:manager"}
    customer = Customer(server := serve(staff.project(), **variables), model, "ana")
    customer.headers = {"X-Who": "ana"}
    session = customer.wants(7)
    page.set_extra_http_headers({"X-Who": "mia"})
    page.goto(f"{server.url}/console#view=inbox")
    if auth == "none":
        return expect(page.locator("#view")).to_contain_text("you have no role")
    button(page, "Approve").click()
    assert customer.results(session) == ["Refunded 7."]
