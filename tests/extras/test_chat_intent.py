"""The chat page acts only on what the person meant, and loses nothing that they entered."""

import json
from contextlib import contextmanager
from subprocess import PIPE, Popen

import pytest
from playwright.sync_api import expect

from tests.conformance.steps import runs
from tests.extras.pages import button, is_running, middle_of, send, session_of, shows, sign_in
from tests.extras.services import bearer
from tests.harness import Call, Fail, Gate, new_id
from tests.harness.projects import project_environment

pytestmark = pytest.mark.xdist_group("extras-chat-page")


@contextmanager
def at_once(page):
    """No timer of the page fires meanwhile, however slow the machine is."""
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 10)
    yield
    page.clock.resume()


def spend(path):
    return Call("spend", {"path": str(path)})


def twice(page, control, how, then=None):
    """Some screens count the second press as a click of its own."""
    place = middle_of(control)
    with at_once(page):
        page.mouse.click(*place)
        if then:
            expect(then).to_be_visible()
        page.mouse.down(click_count=(clicks := 2 if how == "double-click" else 1))
        page.mouse.up(click_count=clicks)


@pytest.mark.parametrize("how", ["double-click", "two taps"])
def test_two_presses_approve_one_call(shop, model, tmp_path, how):
    small, large = tmp_path / "5", tmp_path / "900"
    send(shop, prompt := model.script([spend(small), spend(large)], "Done."))
    first, second = shop.locator(".approval").nth(0), shop.locator(".approval").nth(1)
    place = middle_of(button(second, "Approve"))
    twice(shop, button(first, "Approve"), how)
    expect(first).to_contain_text("Approved. You can still change this.")
    assert middle_of(button(second, "Approve")) == place
    button(second, "Deny").click()
    shows(shop, prompt, "Done.")
    assert (runs(small), runs(large)) == (1, 0)


def test_what_is_entered_for_a_pause_lasts_and_can_be_changed(shop, model, tmp_path):
    regretted, proposed, edited = tmp_path / "5", tmp_path / "900", tmp_path / "9"
    send(shop, prompt := model.script([spend(regretted), spend(proposed)], "Done."))
    first, second = shop.locator(".approval").nth(0), shop.locator(".approval").nth(1)
    button(first, "Approve").click()
    first.get_by_label("Reason").fill("Too dear")
    expect(first).not_to_contain_text("Approved")
    button(first, "Deny").click()
    button(second, "Edit").click()
    shop.get_by_label("Arguments").fill(json.dumps({"path": str(edited)}))
    shop.reload()
    expect(first).to_contain_text("Denied")
    button(shop, "New chat").click()
    shop.get_by_role("link", name=prompt).click()
    button(second, "Approve").click()
    shows(shop, prompt, "Done.")
    assert [*map(runs, (regretted, proposed, edited))] == [0, 0, 1]
    assert "Too dear" in str(model.saw(prompt))


def test_two_presses_only_send_and_only_stop(shop, model):
    for how in ("double-click", "two taps"):
        box, prompt = shop.get_by_label("Message"), model.script(gate := Gate(), "Late.")
        box.fill(prompt)
        cancels = []
        shop.on("request", lambda it, seen=cancels: "/cancel" in it.url and seen.append(it))
        twice(shop, button(shop, "Send"), how, then=button(shop, "Stop"))
        gate.wait()
        expect(box).to_be_focused()
        assert not cancels
        twice(shop, button(shop, "Stop"), how, then=shop.locator("#send:enabled"))
        shows(shop)
        expect(box).to_have_value(prompt)
        assert len(model.asked(prompt)) == 1
        gate.open()


def test_a_press_that_began_before_a_control_appeared_does_nothing(shop, model, tmp_path):
    send(shop, prompt := model.script(spend(tmp_path / "paid"), "Done."))
    approve = button(shop, "Approve")
    place = middle_of(approve)
    shop.evaluate(
        """() => addEventListener("pointermove", () => {
          const card = document.querySelector(".approval");
          card.parentNode.append(card); // as when it has just been drawn
        }, { once: true })"""
    )
    with at_once(shop):
        shop.mouse.move(*place)
        shop.mouse.down()
    expect(approve).to_be_enabled()
    shop.mouse.up()
    button(shop, "Deny").click()
    shows(shop, prompt, "Done.")
    assert runs(tmp_path / "paid") == 0


@pytest.mark.parametrize("before", ["Half a sen", ""])
def test_typing_goes_on_through_a_pause(shop, model, tmp_path, before):
    send(shop, model.script(gate := Gate(), spend(tmp_path / "paid")))
    shop.keyboard.type(before)
    gate.open()
    expect(shop.locator("#announcement")).to_contain_text("waiting for your answer: spend")
    expect(shop.locator("#prompt" if before else ".approval")).to_be_focused()
    shop.keyboard.type("tence more\n")
    expect(shop.get_by_role("alert")).to_contain_text("waiting for an answer")
    expect(shop.get_by_label("Message")).to_have_value(f"{before}tence more")


def test_a_tool_hears_no_and_an_answer_outlasts_a_reload(shop, model):
    for press, told in (("No", "wrap=False"), ("Answer", "wrap='In red'"), ("Decline", "denied")):
        button(shop, "New chat").press("Enter")
        send(shop, prompt := model.script(Call("wrap"), "Done."))
        shop.get_by_label("Answer").fill("In red")
        shop.reload()
        button(shop, press).press("Enter")
        shows(shop, prompt, "Done.")
        assert told in model.saw(prompt)[-1][1]


@pytest.mark.parametrize("down", ["**/sessions/*", "**/chat-page/caller"])
def test_a_chat_that_is_opened_offline_loads_by_itself(shop, down):
    send(shop, "First")
    shows(shop, "First", "re: First")
    shop.route(down, lambda route: route.abort())
    shop.reload()
    expect(shop.get_by_role("alert")).to_contain_text("Trying again")
    shown = shop.get_by_role("log").evaluate("log => getComputedStyle(log, '::before').content")
    assert "Loading" in shown
    expect(button(shop, "Send")).to_be_disabled()
    shop.unroute(down)
    shows(shop, "First", "re: First")
    expect(shop.get_by_role("alert")).to_be_empty()


def test_what_ran_stays_on_the_page_with_the_error(shop, model, tmp_path):
    send(shop, prompt := model.script(spend(tmp_path / "paid"), Call("count"), Fail()))
    button(shop, "Approve").click()
    for _ in ("live", "saved"):
        expect(shop.get_by_role("alert")).to_contain_text("already run: spend, count")
        expect(shop.locator(".tool code")).to_have_text(["spend", "count"])
        shows(shop, prompt)
        shop.reload()


def test_a_message_comes_back_if_its_exchange_is_dropped(shop, model, tmp_path):
    send(shop, prompt := model.script(spend(tmp_path / "paid"), Fail()))
    button(shop, "Deny").click()
    expect(shop.get_by_label("Message")).to_have_value(prompt)
    shows(shop)


def test_nothing_typed_after_a_sign_out_passes_to_another_user(shop, shop_server):
    box = shop.get_by_label("Message")
    shop_server.ask("Bookmarked", session := new_id(), bearer("ben"))
    button(shop, "Sign out").click()
    box.fill("For a new chat")
    shop.goto(f"{shop_server.url}/#session={session}")
    expect(box).to_have_value("")
    box.fill("For the bookmarked chat")
    shop.reload()
    sign_in(shop, "ben")
    shows(shop, "Bookmarked", "re: Bookmarked")
    expect(box).to_have_value("")
    button(shop, "New chat").click()
    expect(box).to_have_value("")
    assert 'chat"' not in shop.evaluate("Object.values(sessionStorage).join()")


def test_a_call_waits_for_a_manager_and_the_chat_goes_on(shop, shop_server, model, tmp_path):
    calls = [Call("refund", {"amount": 900}), spend(tmp_path / "paid")]
    send(shop, prompt := model.script(calls, gate := Gate(), "Refunded."))
    waiting = shop.get_by_role("group", name="refund waits for manager")
    expect(waiting.get_by_role("button")).to_have_text(["Withdraw"])
    button(shop, "Approve").click()
    expect(shop.locator("#announcement")).to_contain_text("someone else's answer: refund")
    expect(shop.get_by_role("alert")).to_be_empty()
    inbox = shop_server.http.get("/approvals", headers=bearer("boss")).json()["approvals"]
    [asked] = [each["id"] for each in inbox if each["session_id"] == session_of(shop)]
    shop_server.http.post(f"/approvals/{asked}", json={"approved": True}, headers=bearer("boss"))
    is_running(shop, prompt)
    gate.open()
    shows(shop, prompt, "Refunded.")
    expect(shop.locator(".tool").first).to_contain_text("Decided by boss")
    assert runs(tmp_path / "paid") == 1

    send(shop, again := model.script(Call("refund", {"amount": 5}), "Withdrawn."))
    button(shop, "Withdraw").click()
    shows(shop, prompt, "Refunded.", again, "Withdrawn.")
    assert "denied" in model.saw(again)[-1][1]

    send(shop, model.script(Call("refund", {"amount": 6})))
    expect(waiting).to_be_visible()
    shop.locator(".turn").last.get_by_label("Edit prompt").click()
    send(shop, "Never mind")
    expect(shop.locator(".assistant").last).to_have_text("re: Never mind")
    assert session_of(shop) not in shop_server.http.get("/approvals", headers=bearer("boss")).text


def test_the_terminal_waits_for_a_manager_too(shop_server, model):
    ana, boss, session = bearer("ana"), bearer("boss"), new_id()
    prompt = model.script(Call("refund", {"amount": 900}), "Refunded.")
    [asked] = shop_server.ask(prompt, session, ana)["approvals"]
    options = ["--url", shop_server.url, "--session", session, "--key", "ana"]
    project = shop_server.project
    command = [project.python, "-m", "app", "chat", *options]
    pipes = {"stdin": PIPE, "stdout": PIPE, "text": True}
    with Popen(command, cwd=project.path, env=project_environment(), **pipes) as chat:
        chat.stdin.write("\n")
        chat.stdin.flush()
        waits = (line for line in chat.stdout if "waits for someone with the role manager" in line)
        assert next(waits) and next(waits)
        shop_server.http.post(f"/approvals/{asked['id']}", json={"approved": True}, headers=boss)
        shown, _ = chat.communicate("\n")
    assert "[-> Refunded 900.]\nRefunded." in shown
