"""The chat page shows what the model wrote, and does what people expect of a chat."""

import pytest
from playwright.sync_api import expect

from tests.extras.pages import button, is_ready, is_running, picture, send, session_of, shows
from tests.extras.services import bearer
from tests.harness import Call, Fail, Gate, new_id, say
from tests.harness.files import exporting, received

pytestmark = pytest.mark.xdist_group("extras-chat-page")
AS_WRITTEN = [
    "2*3*4 = 24",
    "2**3**4 and 2***3***4 and (a+b)*c*(d+e)",
    "5~10 kg or 20~30 kg, ~5 or 6~",
    "see __init__.py and __name__ == '__main__'",
    r"\\server\share\*.txt and C:\dir\_old\.cache",
    r"\d+\.\d+ and \(foo\|bar\) and \[1\]",
    "src/*/test/*.py, *.txt,*.md",
    'SELECT COUNT(*), SUM(*), "*" or "*"',
    "$5 and $10, $5-$10, 5$ or 10$",
    "$5+ or 10$",
    "$HOME/$USER and ${a}${b}, rated $$ or $$$",
    "[note]: important",
    "| a | b |\n| - | - |\n| x | y | z |",
    r"$\nosuchcommand{x}$",
]
FORMATTED = {
    "em": ["one", "two", "both"],
    "strong": ["Note:", "both", "重点", "a b"],
    "del": ["gone"],
}
FORMATTING = "**Note:** *one*, (_two_) ***both*** ~~gone~~. 这是**重点**内容 __a b__"


def test_signs_that_are_not_plainly_formatting_stay(shop, model):
    send(shop, model.script("\n\n".join(AS_WRITTEN)))
    is_ready(shop)
    expect(shop.locator(".assistant > p")).to_have_count(len(AS_WRITTEN))
    assert shop.locator(".assistant > p").all_inner_texts() == AS_WRITTEN
    send(shop, model.script(f"{FORMATTING}\n\n1984. A year\n2001. Another"))
    reply = shop.locator(".assistant").nth(1)
    for tag, texts in FORMATTED.items():
        expect(reply.locator(tag)).to_have_text(texts)
    expect(reply.locator("li").last).to_have_attribute("value", "2001")


def test_mathematics_is_typeset_and_a_reply_is_copied_as_written(shop, model):
    shop.context.grant_permissions(["clipboard-read", "clipboard-write"])
    fetched = []
    shop.on("request", lambda request: "temml" in request.url and fetched.append(request.url))
    send(shop, prompt := model.script("$5 and $10"))
    shows(shop, prompt, "$5 and $10")
    assert not fetched
    first = r"So \(a_1 * b_1\) and $f'(x)$ are $50% \pmb{x}$:"
    second = "$$\n\\frac{a}{b}\n- c\n$$\n\n\\[ x \\label{prompt} = \\ref{new} \\tag{1} \\]"
    send(shop, model.script(say(first, Call("count")), second))
    for _ in ("live", "saved"):
        expect(shop.locator("math")).to_have_count(5)
        expect(shop.locator("math").first).to_have_text("a1∗b1")
        expect(shop.locator("math").nth(2)).to_contain_text("50%")
        expect(shop.locator(".displayed mfrac")).to_have_text("ab")
        expect(shop.locator(".math [id], .math [href]")).to_have_count(0)
        expect(button(shop, "Copy reply")).to_have_count(2)
        button(shop, "Copy reply").last.press("Enter")
        expect(button(shop, "Copied")).to_be_visible()
        assert shop.evaluate("navigator.clipboard.readText()") == f"{first}\n\n{second}"
        shop.reload()


def test_an_earlier_message_is_edited(shop, model):
    box, banner = shop.get_by_label("Message"), shop.locator("#editing")
    prompts = [model.script("One."), model.script("Two."), model.script(Call("count"), "Three.")]
    for prompt in prompts:
        send(shop, prompt)
    expect(shop.locator(".assistant").last).to_have_text("Three.")
    expect(button(shop, "Edit prompt")).to_have_count(3)
    box.fill("Unsent")
    button(shop, "Edit prompt").nth(1).click()
    expect(box).to_have_value(prompts[1])
    box.fill(failing := model.script(Fail()))
    shop.reload()
    expect(banner).to_contain_text("and 1 later exchange will be left out")
    expect(banner).to_contain_text("not undone: count.")
    button(shop, "Send").click()
    expect(shop.get_by_role("alert")).not_to_be_empty()
    shows(shop, prompts[0], "One.", prompts[1], "Two.", prompts[2], "Three.")
    expect(box).to_have_value(failing)

    send(shop, edited := model.script(gate := Gate(), "Better."))
    gate.wait()
    shop.reload()
    is_running(shop, prompts[0], "One.", edited)
    gate.open()
    shows(shop, prompts[0], "One.", edited, "Better.")
    assert model.prompts_seen(edited) == [prompts[0], edited]
    expect(box).to_have_value("Unsent")
    expect(banner).to_be_hidden()


def test_a_reply_is_regenerated_only_as_far_back_as_the_server_goes(shop, model):
    prompts = [new_id(), model.script(Call("count"), "Counted."), new_id(), new_id()]
    for prompt in prompts:
        send(shop, prompt)
    expect(button(shop, "Copy reply")).to_have_count(4)
    expect(shop.locator(".turn").last.get_by_text("Regenerate")).to_be_visible()
    expect(button(shop, "Regenerate")).to_have_count(3)
    expect(button(shop, "Edit prompt")).to_have_count(3)
    model.script("Again.", prompt=prompts[1])
    warnings, calls = [], len(model.questions)
    for answer in ("dismiss", "accept"):
        assert len(model.questions) == calls
        shop.once(
            "dialog", lambda it, how=answer: warnings.append(it.message) or getattr(it, how)()
        )
        button(shop, "Regenerate").first.press("Enter")
    shows(shop, prompts[0], f"re: {prompts[0]}", prompts[1], "Again.")
    assert model.prompts_seen(prompts[1]) == prompts[:2] and len(model.questions) == calls + 1
    assert "2 later exchanges will be left out" in warnings[0] and "count" in warnings[0]


def test_pictures_are_small_open_larger_and_are_sent_again(shop, model):
    image = picture(900, 600)
    shop.locator("#picker").set_input_files({"name": "a.png", "mimeType": "", "buffer": image})
    send(shop, "Look")
    button(shop, "Regenerate").wait_for()
    with shop.expect_request("**/invocations") as again:
        button(shop, "Regenerate").press("Enter")
    is_ready(shop)
    assert again.value.post_data_json["from_turn"] == 0
    assert received(model.questions[-1]) == [("image/png", image)]
    offered = exporting("b.png", picture(30, 20)), exporting("c.svg", b"<svg/>")
    send(shop, model.script(*offered, "Done."))
    for _ in ("live", "saved"):
        expect(button(shop, "Download c.svg")).to_be_visible()
        expect(shop.locator("#log img")).to_have_count(2)
        expect(shop.get_by_alt_text("b.png")).to_have_js_property("naturalWidth", 30)
        assert shop.get_by_alt_text("a.png").bounding_box()["width"] < 200
        button(shop, "Enlarge a.png").press("Enter")
        large = shop.get_by_role("dialog").get_by_alt_text("a.png")
        expect(large).to_have_js_property("naturalWidth", 900)
        assert large.bounding_box()["width"] > 600
        shop.reload()


def test_a_new_chat_goes_to_the_chosen_agent(shop, shop_server):
    choice = shop.get_by_role("combobox")
    choice.select_option("billing")
    shop.reload()
    expect(choice).to_have_value("billing")
    send(shop, "Hello")
    shows(shop, "Hello", "re: Hello")
    saved = shop_server.session(session_of(shop), headers=bearer("ana")).json()
    assert saved["agent"] == "billing"
    shop.reload()
    expect(choice).to_have_value("billing")
    expect(choice).to_be_disabled()


def test_a_reply_is_rated(shop, shop_server):
    def rated(rating):
        found = shop_server.http.get(f"/admin/sessions?rating={rating}", headers=bearer("boss"))
        return session_of(shop) in found.text

    send(shop, "Hello")
    button(shop, "Not helpful").click()
    for _ in ("live", "saved"):
        expect(shop.get_by_role("button", pressed=True)).to_have_text("Not helpful")
        shop.reload()
    assert (rated("up"), rated("down")) == (False, True)
    button(shop, "Not helpful").click()
    expect(shop.get_by_role("button", pressed=True)).to_have_count(0)
    assert not rated("down")


def test_a_long_chat_opens_on_its_last_page(shop, shop_server, model):
    session, ana = new_id(), bearer("ana")
    paused = shop_server.ask(asking := model.script(Call("wrap"), "Wrapped."), session, ana)
    answer = {"id": paused["approvals"][0]["id"], "answer": "Red"}
    shop_server.ask(None, session, ana, approvals=[answer])  # the first turn of the last page
    for number in range(19):
        shop_server.ask(f"Number {number}", session, ana)
    asked = []
    shop.on("request", lambda it: f"sessions/{session}" in it.url and asked.append(it.url))
    shop.goto(f"{shop_server.url}/#session={session}")
    expect(shop.get_by_text("re: Number 18")).to_be_in_viewport()
    expect(shop.locator(".turn")).to_have_count(20)
    assert [url.partition("?")[2] for url in asked] == ["limit=20"]
    top = "log => (log.scrollTop = 0, log.querySelector('.user').getBoundingClientRect().y)"
    before = shop.get_by_role("log").evaluate(top)
    expect(shop.locator(".user").first).to_have_text(asking)
    assert shop.locator(".user").nth(1).bounding_box()["y"] == pytest.approx(before, abs=2)
    expect(shop.locator(".tool summary")).to_have_text("wrapwrap='Red'")
