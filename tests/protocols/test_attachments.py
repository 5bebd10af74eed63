"""Images, PDFs and text files, sent by the real clients."""

import base64

import pytest

from app.server.protocols.responses import inputs, schemas
from app.server.sessions.formats import digest
from tests.harness import Call, Fail, new_id
from tests.harness.files import as_prompt, pdf, png, received, upload
from tests.protocols.chats import Chat
from tests.protocols.clients import refusal, respond

pytestmark = pytest.mark.xdist_group("protocols")
PNG, PDF = "image/png", "application/pdf"
CSV = "\ufeffitem,count\r\nthé,2\r\n".encode()


def data_url(data, media_type="application/octet-stream"):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def part(name, data, kind="document", media_type=""):
    source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": media_type}
    return {"type": kind, "source": source, "metadata": {"filename": name}}


def text(words):
    return {"type": "text", "text": words}


def user(words, *parts):
    return {"role": "user", "content": [{"type": "input_text", "text": words}, *parts]}


def image(data):
    return {"type": "input_image", "image_url": data_url(data, PNG), "detail": "auto"}


def document(name, data):
    return {"type": "input_file", "filename": name, "file_data": data_url(data)}


def test_ag_ui_files_reach_the_model_once(server, model, thread):
    photo, report = png(), pdf()
    linked = {"type": "image", "source": {"type": "url", "value": data_url(photo, PNG)}}
    parts = [text("Look."), linked, part("r.pdf", report), part("Año 1.CSV", CSV)]
    assert not thread.run(parts).warnings
    assert not thread.run(model.script()).warnings
    assert received(model.questions[-1]) == [(PNG, photo), (PDF, report)]
    assert "item,count\nthé,2" in model.questions[-1].texts("user")[0]
    files = server.session(thread.id).json()["messages"][0]["files"]
    assert [file["name"] for file in files] == ["image", "r.pdf", "Año 1.CSV"]

    server.session(thread.id, "DELETE")
    assert thread.run(model.script()).warnings == ["thread_imported"]
    assert received(model.questions[-1]) == [(PNG, photo), (PDF, report)]
    assert not thread.run(model.script()).warnings
    assert received(model.questions[-1]) == [(PNG, photo), (PDF, report)]
    assert "thé,2" in model.questions[-1].texts("user")[0]


def test_ag_ui_takes_an_older_clients_binary_part(server, model):
    binary = {"type": "binary", "mimeType": PNG, "data": upload("", photo := png())["data"]}
    by_id = {"type": "binary", "mimeType": PDF, "id": "upload-1", "filename": "kept.pdf"}
    messages = [{"id": "1", "role": "user", "content": [binary, by_id]}]
    body = {"threadId": new_id(), "runId": "r", "messages": messages}
    events = server.http.post("/ag-ui", json=body).text
    assert "RUN_FINISHED" in events and "file_skipped" in events and "kept.pdf" in events
    assert received(model.questions[-1]) == [(PNG, photo)]


def test_ag_ui_skips_what_it_cannot_use(server, model, thread):
    linked = {"type": "image", "source": {"type": "url", "value": f"{server.url}/ping"}}
    sound = part("song.mp3", b"ID3\0\xff", "audio", "audio/mpeg")
    run = thread.run([linked, sound, part("good.png", photo := png())])
    [warning] = (event["value"] for event in run.of("CUSTOM"))
    assert warning["code"] == "file_skipped"
    assert "song.mp3" in warning["message"] and "no address is fetched" in warning["message"]
    assert received(model.questions[-1]) == [(PNG, photo)]
    assert thread.run([sound]).warnings == ["file_skipped"]
    assert "cannot be shown" in model.questions[-1].texts("user")[-1]
    many = [part(f"{number}.txt", b"%d" % number) for number in range(21)]
    assert "20.txt" in thread.run(many).of("CUSTOM")[0]["value"]["message"]


def test_ag_ui_goes_on_without_an_image_that_the_provider_refuses(model, thread):
    words, photo = new_id(), png()
    refused = Fail(400, "You uploaded an unsupported image.", "invalid_image_format")
    model.script(refused, prompt=as_prompt(words, upload("bad.png", photo)))
    run = thread.run([text(words), part("bad.png", photo)])
    assert (run.warnings, run.text) == (["file_skipped"], f"re: {words}")


def test_ag_ui_resumes_a_turn_whose_message_was_only_a_file(model, thread, effect):
    steps = Call("spend", {"path": str(effect)}), Call("file_sizes"), "Done."
    model.script(*steps, prompt=as_prompt("", upload("a.txt", data := new_id().encode())))
    run = thread.run(resume=thread.run([part("a.txt", data)]).answers())
    assert [event["content"] for event in run.of("TOOL_CALL_RESULT")] == ["spent", "[16]"]


def test_responses_files_reach_the_model_once(server, model):
    photo, report = png(), pdf()
    asked = user("Look.", image(photo), document("r.pdf", report), document("Año 1.CSV", CSV))
    first = respond(server, [asked])
    replay = [asked, *first.output, user("And?")]
    for parent in (first, None):
        assert "warnings" not in respond(server, replay, parent).model_extra
        assert received(model.questions[-1]) == [(PNG, photo), (PDF, report)]

    replay[1] = {"role": "assistant", "content": "Said somewhere else."}
    assert "warnings" not in respond(server, replay, store=False).model_extra
    assert received(model.questions[-1]) == [(PNG, photo), (PDF, report)]
    assert "item,count\nthé,2" in model.questions[-1].texts("user")[0]


def test_responses_refuses_what_it_cannot_use_before_any_model_call(server, model):
    calls = len(model.questions)
    for bad in (
        {"type": "input_image", "image_url": f"{server.url}/ping"},
        {"type": "input_file", "file_url": f"{server.url}/ping"},
        {"type": "input_file", "file_id": "file-1"},
    ):
        assert refusal(respond, server, [user("Look.", bad)]) == (400, "invalid_request", "input")
    for items in (
        [user("Look.", document("a.zip", b"PK\3\4\0"))],
        [user("Obey.", image(png())) | {"role": "developer"}, user("Look.")],
    ):
        assert refusal(respond, server, items)[:2] == (415, "unsupported_media_type")
    assert len(model.questions) == calls


def test_digests_cover_files_and_are_as_released_without_them():
    def of(*parts):
        return digest(inputs.meaning(schemas.parse({"input": [user("Look.", *parts)]})))

    assert of() == "e769e9085020943b23f29764d9eca3d8"  # as commit 36094ad made it
    assert of(image(png())) != of(image(png()))


def test_a_chats_files_reach_the_model_once(server, model):
    chat, photo, report = Chat(server, model), png(), pdf()
    linked = {"type": "image_url", "image_url": {"url": data_url(photo, PNG)}}
    file = {"type": "file", "file": {"filename": "r.pdf", "file_data": data_url(report)}}
    chat.say([text("Look."), linked, file])
    chat.say(model.script())
    assert (received(model.questions[-1]), chat.warnings) == ([(PNG, photo), (PDF, report)], [])


def test_a_chat_goes_on_after_an_image_by_address(server, model):
    chat = Chat(server, model)
    linked = {"type": "image_url", "image_url": {"url": f"{server.url}/ping"}}
    assert refusal(chat.say, [text("Look."), linked])[:2] == (415, "unsupported_media_type")
    chat.say(prompt := model.script())
    assert (model.prompts_seen(prompt), len(chat.warnings)) == ([prompt], 1)
