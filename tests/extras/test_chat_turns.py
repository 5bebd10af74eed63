"""The chat page's long turns and files, on a server with no authentication and no list."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.extras.pages import button, is_running, row, send, session_of, shows
from tests.harness import Call, Fail, Gate, Reply, new_id, render, say, wait_for
from tests.harness.files import RUSSIAN, as_prompt, exporting, png, received, upload
from tests.stores.relay import Relay

pytestmark = pytest.mark.xdist_group("extras-chat-page")
GIVE_FILE = """(node, [kind, name]) => {
  const data = new DataTransfer();
  data.items.add(new File([name], name));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  node.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


@pytest.fixture(scope="module")
def server(serve_module):
    project = render(extras=("chat-page",)).with_agent("probe")
    for old, new in {
        "    while Path(path)": '    current_turn().progress("Halfway")\n    while Path(path)',
        '"unblocked"': r'current_turn().attach("chart.png", b"\x89PNG\r\n\x1a\n")',
    }.items():
        project = project.edited("app/probes.py", old, new)
    return serve_module(
        project,
        AGENT_AUTH="none",
        AGENT_ON_DISCONNECT="cancel",
        AGENT_SHOW_REASONING="true",
        AGENT_MAX_BODY_BYTES=100_000,
    )


@pytest.fixture
def page(blank, server):
    blank.goto(server.url)
    return blank


@pytest.fixture
def relay(blank, server):
    with closing(Relay(server.port)) as relay:
        blank.goto(relay.in_front_of({"url": server.url})["url"])
        yield relay


def cut(relay):
    relay.down = True
    relay.drop_connections()


def begin_slowly(page, model, *rest):
    prompt = model.script(say("So far.", Call("count")), gate := Gate(), *rest)
    send(page, prompt)
    is_running(page, prompt, "So far.")
    gate.wait()
    return prompt, gate


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, f"Download {name}").click()
    assert download.value.suggested_filename == name
    return download.value.path().read_bytes()


def test_a_turn_is_rejoined_from_another_chat_and_after_a_reload(page, model):
    prompt, gate = begin_slowly(page, model, "The rest.")
    button(page, "New chat").click()
    send(page, "Other")
    shows(page, "Other", "re: Other")
    expect(row(page, prompt)).to_contain_text("Running")
    page.get_by_role("link", name=prompt).click()
    is_running(page, prompt, "So far.")
    page.reload()
    is_running(page, prompt, "So far.")
    gate.open()
    shows(page, prompt, "So far.", "The rest.")
    expect(page.get_by_role("alert")).to_be_empty()
    expect(page.get_by_label("Message")).to_have_value("")
    expect(row(page, prompt)).not_to_contain_text("Running")


def test_stop_names_the_rejoined_turn(page, model):
    prompt, gate = begin_slowly(page, model)
    page.reload()
    with page.expect_request("**/cancel") as cancel:
        button(page, "Stop").click()
    assert cancel.value.post_data_json == {"turn": 1}
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
    shows(page)
    expect(page.get_by_label("Message")).to_have_value(prompt)
    gate.open()


def test_a_turn_that_failed_unwatched_says_so(page, server, model):
    prompt, gate = begin_slowly(page, model, Fail())
    session = session_of(page)
    button(page, "New chat").click()
    gate.open()
    wait_for(lambda: server.session(session).json()["last_error"])
    page.get_by_role("link", name=prompt).click()
    expect(page.get_by_role("alert")).to_contain_text("already run: count")
    expect(page.get_by_label("Message")).to_have_value(prompt)
    shows(page)


def test_a_broken_stream_goes_on_with_no_gap_or_repeat(blank, relay, server, model):
    later = Gate()
    prompt, gate = begin_slowly(blank, model, say("Missed.", Call("count")), later, "The rest.")
    cut(relay)
    expect(blank.get_by_role("alert")).to_contain_text("Reconnecting")
    gate.open()
    later.wait()
    relay.down = False
    is_running(blank, prompt, "So far.", "Missed.")
    expect(blank.get_by_role("alert")).to_be_empty()
    later.open()
    shows(blank, prompt, "So far.", "Missed.", "The rest.")
    expect(blank.locator(".tool")).to_have_count(2)


def test_a_message_whose_answer_is_lost_is_sent_once(blank, relay, model):
    relay.lose_reply_to = b"expect_turn"
    send(blank, prompt := new_id())
    shows(blank, prompt, f"re: {prompt}")
    expect(blank.get_by_role("alert")).to_be_empty()
    expect(blank.get_by_label("Message")).to_have_value("")
    assert (relay.lose_reply_to, len(model.asked(prompt))) == (None, 1)


def test_another_attempt_is_not_taken_for_the_lost_one(blank, relay, server, model):
    prompt, gate = begin_slowly(blank, model)
    cut(relay)
    server.cancel(session_of(blank))
    server.ask("Elsewhere", session_of(blank))
    relay.down = False
    shows(blank, "Elsewhere", "re: Elsewhere")
    expect(blank.get_by_role("alert")).to_contain_text("was not saved")
    expect(blank.get_by_label("Message")).to_have_value(prompt)
    gate.open()


def test_reasoning_progress_and_a_tools_file(page, model, tmp_path):
    flag = tmp_path / "blocked"
    send(page, model.script(Reply("", [Call("block", {"path": str(flag)})], thinks=True), "Done."))
    expect(page.locator(".tool summary")).to_have_text("blockHalfway")
    expect(thought := page.locator(".reasoning p")).to_be_hidden()
    page.get_by_text("Reasoning", exact=True).press("Enter")
    expect(thought).to_be_visible()
    expect(thought).not_to_be_empty()
    flag.unlink()
    assert downloaded(page, "chart.png") == b"\x89PNG\r\n\x1a\n"
    expect(page.locator(".tool summary")).not_to_contain_text("Halfway")


def test_files_are_attached_pasted_dropped_and_downloaded(page, model):
    name, image, box = "my photo.png", png(), page.get_by_label("Message")
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    chooser.value.set_files({"name": name, "mimeType": "image/png", "buffer": image})
    expect(button(page, f"Remove {name}")).to_be_visible()
    box.evaluate(GIVE_FILE, ["paste", "pasted.txt"])
    for dropped in ("dropped.txt", "unwanted.txt"):
        page.get_by_role("log").evaluate(GIVE_FILE, ["drop", dropped])
    button(page, "Remove unwanted.txt").click()
    send(page, prompt := new_id())
    expect(page.locator(".assistant")).to_contain_text(prompt)
    texts = [upload(text, text.encode()) for text in ("pasted.txt", "dropped.txt")]
    question = model.questions[-1]
    assert received(question) == [("image/png", image)]
    assert as_prompt("", *texts) in "".join(question.texts("user"))
    assert "unwanted" not in str(question.body)
    expect(button(page, "Send")).to_be_enabled()
    page.reload()
    assert downloaded(page, name) == image


def test_a_spreadsheet_goes_in_and_reports_come_out(page, model):
    data = RUSSIAN.encode("cp1251")
    picked = {"name": "in.csv", "mimeType": "application/vnd.ms-excel", "buffer": data}
    page.locator("#picker").set_input_files(picked)
    steps = exporting("out.csv", data * 2), exporting("page.html", b"<p>", tell=False), "Done."
    model.script(*steps, prompt=as_prompt(words := new_id(), upload("in.csv", data)))
    send(page, words)
    for _ in ("live", "saved"):
        assert (downloaded(page, "out.csv"), downloaded(page, "page.html")) == (data * 2, b"<p>")
        assert downloaded(page, "in.csv") == data
        page.reload()
    assert "Новосибирск" in model.questions[-1].texts("user")[0]


def test_refused_files_stay_in_the_draft(page):
    refused = {"big.txt": (b"x" * 80_000, "can hold 0.075 MB"), "a.zip": (b"PK\0\xff", "a.zip")}
    for name, (data, words) in refused.items():
        page.locator("#picker").set_input_files({"name": name, "mimeType": "a/b", "buffer": data})
        send(page, "Look")
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.get_by_label("Message")).to_have_value("Look")
        button(page, f"Remove {name}").click()
    page.get_by_role("log").evaluate(GIVE_FILE, ["drop", "notes.txt"])
    page.reload()
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text('Attach "notes.txt" again')


def test_the_browser_remembers_only_its_own_chats(page, server):
    server.ask("A stranger's")
    send(page, "Mine")
    shows(page, "Mine", "re: Mine")
    page.once("dialog", lambda dialog: dialog.accept("Renamed"))
    button(page, "Rename Mine").click()
    expect(page.get_by_role("link")).to_have_text(["Renamed"])
    page.goto(server.url)
    expect(page.get_by_text("chats of this browser")).to_be_visible()
    page.get_by_role("link").click()
    shows(page, "Mine", "re: Mine")
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete Renamed").click()
    expect(page.get_by_role("link")).to_have_count(0)
