"""Questions, reviewed calls, teams, filters and outputs, on the chat page and in `agent chat`."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.conformance.steps import runs
from tests.extras.pages import button, drawn, send, shows
from tests.harness import Call, Gate, Reply, new_id, render, say

pytestmark = pytest.mark.xdist_group("extras-chat-page")
LONG = 2**63 + 1
MARKDOWN = """# Plan &copy; R&D

3. **Pack**
   - [x] a `<b>&amp;`
4. See [the map][map]

| City | Days |
| --- | ---: |
| Porto | 12 |

[map]: https://example.com/?a=1&amp;b=2

```python
if a < b: print('&amp;')"""


@pytest.fixture(scope="module")
def server(serve_module):
    project = render("langgraph", extras=("chat-page",)).with_agent("talkative")
    return serve_module(project, AGENT_STREAM_TEXT="live")


@pytest.fixture
def page(blank, server):
    blank.goto(server.url)
    return blank


def spending(model, effect):
    return model.script(*(Call("spend", {"path": str(effect)}) for _ in range(2)), "Done.")


def chat(server, *lines):
    typed = "".join(f"{line}\n" for line in lines)
    done = server.project.run("chat", "--url", server.url, input=typed)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_page_answers_questions(page, model):
    field = page.get_by_label("Answer")

    def answered(prompt):
        expect(button(page, "Send")).to_be_enabled()
        return model.prompts_seen(prompt)[-1].removeprefix("answer=")

    send(page, prompt := f"ask {new_id()}")
    expect(page.get_by_role("group", name="Question")).to_contain_text("Which <b>city</b>?")
    page.reload()
    expect(page.get_by_role("group", name="Question")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("42\n")
    assert answered(prompt) == "'42'"

    send(page, prompt := f"form {new_id()}")
    expect(page.get_by_role("group", name="Question")).to_contain_text('"fields"')
    field.fill('{"city": ')
    button(page, "Answer").click()
    assert "no JSON" in field.evaluate("node => node.validationMessage")
    field.fill(json.dumps({"city": LONG}))
    button(page, "Answer").click()
    assert answered(prompt) == repr({"city": LONG})

    send(page, prompt := f"ask {new_id()}")
    button(page, "No").click()
    assert answered(prompt) == "False"


def test_the_page_edits_a_call_and_gives_a_reason(page, model, tmp_path):
    proposed, edited = tmp_path / "proposed", tmp_path / "edited"
    send(page, prompt := spending(model, proposed))
    button(page, "Edit").click()
    page.get_by_label("Arguments").fill('{"path": 7}')
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("bad arguments")
    expect(page.get_by_label("Arguments")).to_have_value('{"path": 7}')
    page.get_by_label("Arguments").fill(json.dumps({"path": str(edited)}))
    button(page, "Approve").click()
    page.get_by_label("Reason").fill("Once is enough")
    page.keyboard.press("Enter")
    shows(page, prompt, "Done.")
    expect(page.locator(".tool").first).to_contain_text(str(edited))
    assert (runs(proposed), runs(edited)) == (0, 1)
    assert "Once is enough" in model.saw(prompt)[-1][1]


def test_the_page_shows_filters_speakers_outputs_and_cuts(page, model):
    steps = say("On 🙂 1111-2222.", Call("count")), "It is 3333-4444.", "Checked."
    send(page, prompt := model.script(*steps, prompt=f"team {new_id()}"))
    for _ in ("live", "saved"):
        shows(page, prompt, "On 🙂 [hidden].", "It is [hidden].", "Checked.")
        expect(page.locator(".speaker")).to_have_text(["writer", "editor"])
        expect(page.locator(".speaker + .assistant").last).to_have_text("Checked.")
        expect(page.get_by_role("figure")).to_have_count(0)
        page.reload()
    send(page, model.script(Reply("The tot", finish="length"), prompt=f"plan {new_id()}"))
    for _ in ("live", "saved"):
        expect(page.get_by_role("note")).to_contain_text("cut off")
        assert json.loads(page.locator(".output pre").inner_text()) == {"city": "Porto", "days": 2}
        page.reload()


def test_the_page_renders_markdown_while_it_streams(page, model):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    first = say(MARKDOWN, Call("count"))  # its last fence is still open
    send(page, prompt := model.script(first, gate := Gate(), "Done."))
    reply = page.locator(".assistant").first
    gate.wait()
    expect(reply.locator("pre")).to_have_text("if a < b: print('&amp;')")
    expect(reply.get_by_role("heading")).to_have_text("Plan © R&D")
    expect(reply.locator("ol[start='3'] > li strong")).to_have_text("Pack")
    expect(reply.locator("ol ul li")).to_have_text("☑ a <b>&amp;")
    expect(reply.get_by_role("cell")).to_have_text(["Porto", "12"])
    expect(reply.get_by_role("cell", name="12")).to_have_css("text-align", re.compile("right"))
    expect(reply.get_by_role("link")).to_have_attribute("href", "https://example.com/?a=1&b=2")
    expect(reply.get_by_role("link")).to_have_attribute("rel", "noopener noreferrer")
    gate.open()
    expect(button(page, "Send")).to_be_enabled()
    streamed = drawn(reply)
    page.reload()
    expect(page.locator(".user")).to_have_text(prompt)
    assert drawn(reply) == streamed
    button(page, "Copy").press("Enter")
    expect(button(page, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "if a < b: print('&amp;')"


def test_markdown_runs_and_loads_nothing(page, server, model):
    as_text = [
        "<script>document.title = 'ran'</script>",
        "a <img src=x onerror=alert(1)> b",
        "[a](javascript:alert(1))",
        "[b](&#106;avascript:alert(1))",
        "<javascript:alert(1)>",
        "[c](data:text/html,x)",
        "![d](/ping)",
        "&constructor;",
    ]
    image = f"{server.url}/leak?chat=1"
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    send(page, model.script("\n\n".join([*as_text, f"![chart]({image})"])))
    expect(page.locator(".assistant > p")).to_have_text([*as_text, "Image: chart"])
    expect(page.locator(".assistant a")).to_have_attribute("href", image)
    expect(page.locator(".assistant :not(p, a)")).to_have_count(0)
    assert image not in asked


def test_the_terminal_answers_questions(server, model):
    typed = {"42": "42", "/json 42": 42, '{"city":\n{"city": 1}': {"city": 1}, "No": False}
    prompts = {line: f"ask {new_id()}" for line in typed}
    heard, denied = (model.script(Call("wrap"), "Done.") for _ in range(2))
    lines = (f"{prompt}\n{line}" for line, prompt in prompts.items())
    shown = chat(server, *lines, heard, "n", denied, "/deny")
    results = model.asked(denied)[-1].texts("tool")
    assert results == ["wrap=False", "The user denied this tool call."]
    assert "Which <b>city</b>?\nanswer" in shown
    assert shown.count("That cannot be sent") == 1
    told = model.prompts_seen(prompts["No"])[1 : 2 * len(typed) : 2]
    assert told == [f"answer={value!r}" for value in typed.values()]


def test_the_terminal_edits_a_call_and_gives_a_reason(server, model, tmp_path):
    proposed, edited = tmp_path / "proposed", tmp_path / "edited"
    prompt, edit = spending(model, proposed), json.dumps({"path": str(edited)})
    shown = chat(server, prompt, "yes but less", 'e {"path": 7}', "e", edit, "no, once is enough")
    assert "bad arguments" in shown
    assert (runs(proposed), runs(edited)) == (0, 1)
    assert model.saw(prompt)[-1][1].endswith("reason: once is enough")


def test_the_terminal_shows_filters_speakers_outputs_and_cuts(server, model):
    team = model.script("It is 3333-4444.", "Checked.", prompt=f"team {new_id()}")
    plan = model.script(Reply("The tot", finish="length"), prompt=f"plan {new_id()}")
    shown = chat(server, team, plan)
    expected = ["[writer]\nIt is", "now reads:]\nIt is [hidden].", "[editor]\nChecked.\nyou>"]
    for text in (*expected, "The tot\n[output] {", '"city": "Porto"', "cut off"):
        _, found, shown = shown.partition(text)
        assert found, text
