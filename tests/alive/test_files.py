"""Files and reasoning, in each provider's format."""

from app.demo.conversation import THOUGHT, RefusalError
from tests.alive.pairs import PAIRS, Pair, having, on
from tests.harness import Call, Fail, Reply, error_code, new_id
from tests.harness.files import as_prompt, pdf, png, received, upload

PNG, PDF = "image/png", "application/pdf"


def send(chat, *files, steps=(), text=None):
    text = f"prompt-{new_id()}" if text is None else text
    chat.script(*steps, prompt=as_prompt(text, *files))
    return chat.stage.server.post(text or None, chat.session, files=files)


def last_request(chat):
    return chat.stage.model.questions[-1]


@on(PAIRS)
def test_images_and_pdfs_reach_the_model_once_in_each_turn(chat):
    image, report = png(), pdf()
    files = upload("Café 1.PNG", image, "application/octet-stream"), upload("report.v2.pdf", report)
    assert send(chat, *files, steps=[Call("ring")]).json()["status"] == "completed"
    assert received(last_request(chat)) == [(PNG, image), (PDF, report)]
    assert "Café 1.PNG" in "".join(last_request(chat).texts("user"))
    assert send(chat, files[0], text="").is_success
    assert received(last_request(chat)) == [(PNG, image), (PDF, report)]
    chat.talk()
    assert (received(last_request(chat)), chat.verdicts()) == (
        [(PNG, image), (PDF, report)],
        [None],
    )


@on(PAIRS)
def test_an_image_that_a_tool_returns_reaches_the_model(chat):
    reply = chat.ask(Call("draw"), "Drawn.")
    assert reply["result"] == "Drawn."
    assert [kind for kind, _ in received(last_request(chat))] == [PNG]
    assert chat.verdicts() == [None, None]


@on(PAIRS)
def test_a_damaged_image_costs_its_own_turn_only(chat):
    good = png()
    assert send(chat, upload("good.png", good)).is_success
    response = send(chat, upload("bad.png", png()), steps=[Fail(400, "Could not process image")])
    assert error_code(response) == (415, "unsupported_media_type")
    assert "bad.png" in response.json()["error"]["message"]
    chat.talk()
    assert received(last_request(chat)) == [(PNG, good)]


@on(PAIRS)
def test_a_tools_file_that_the_provider_refuses_still_reaches_the_user(chat, monkeypatch):
    def text_only(question, rules):
        if received(question):
            raise RefusalError(400, "This model does not support image input.")
        check(question, rules)

    check = chat.stage.model._check
    monkeypatch.setattr(chat.stage.model, "_check", text_only)
    reply = chat.ask(Call("draw"), "Drawn.")
    assert (reply["result"], reply["files"][0]["name"]) == ("Drawn.", "chart.png")
    assert reply["warnings"] and received(last_request(chat)) == []
    chat.talk()
    assert received(last_request(chat)) == []


@on(having("gemini"))
def test_what_the_provider_cannot_take_is_refused_before_any_call(chat):
    calls = len(chat.stage.model.questions)
    response = send(chat, upload("party.gif", b"GIF89a...."))
    assert error_code(response) == (415, "unsupported_media_type")
    assert "party.gif" in response.json()["error"]["message"]
    assert len(chat.stage.model.questions) == calls


@on([Pair("maf", "anthropic")])
def test_the_oldest_images_give_way_to_a_note(chat):
    for _ in range(20):
        assert send(chat, upload("photo.png", image := png(3_000_000))).is_success
        question = chat.stage.model.questions.pop()
        sent = received(question)
        assert sent[-1] == (PNG, image)
        assert sum(len(data) for _, data in sent) * 4 / 3 < 20_000_000
    assert len(sent) > 1
    assert "".join(question.texts("user")).count("no longer") == 20 - len(sent)


@on(PAIRS)
def test_reasoning_goes_out_as_frames_of_its_own(chat, pair):
    # AutoGen's starter turns Claude's thinking off.
    thought = (
        "" if pair.framework == "autogen" and pair.wire in ("anthropic", "invoke") else THOUGHT
    )
    for field in "reasoning_content", "reasoning":
        prompt = chat.script(Reply("Four.", thinks=True, reasoning_field=field))
        *frames, done = chat.stage.server.stream(prompt, chat.session)
        thoughts = [frame for frame in frames if isinstance(frame, dict)]
        assert (
            "".join(frame["text"] for frame in thoughts if frame["type"] == "reasoning") == thought
        )
        assert ("".join(frames[len(thoughts) :]), done["result"]) == ("Four.", "Four.")
