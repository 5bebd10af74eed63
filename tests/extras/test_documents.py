"""Word, Excel and PowerPoint files: in this process, and then on every way into a server."""

import io
import json
import subprocess
import threading
import zipfile

import pytest

from app.server.core.errors import ApiError
from app.server.core.files import File
from app.server.extras.documents import conversions
from app.server.extras.documents.feature import DocumentsFeature
from app.server.turns.reading import MAX_READ, Reader
from app.server.turns.values import Feature
from tests.a2a_protocol import calls
from tests.extras import office
from tests.harness import Call, Fail, error_code, new_id, render
from tests.harness.files import RUSSIAN, exporting, upload
from tests.harness.projects import project_environment
from tests.protocols.chats import client

pytestmark = pytest.mark.xdist_group("extras-documents")
LETTER, WORKBOOK = office.letter(), office.workbook()
CSV = RUSSIAN.encode("cp1251")
FILES = {"offer.docx": LETTER, "list.csv": CSV}
RUN_TURN = """
import asyncio, json, sys
from app.main import app
from app.server import run_turn
asyncio.run(run_turn(app, "Look.", files=json.load(sys.stdin)))
"""


def reader():
    return Reader([DocumentsFeature(None)])


async def refusal(data, reading=None):
    with pytest.raises(ApiError, match="the file") as caught:
        await (reading or reader()).read("the file", None, data)
    return caught.value.status, caught.value.message


@pytest.mark.parametrize(
    ("data", "kind", "lines"),
    [
        (
            LETTER,
            "wordprocessingml.document",
            ["# Offer", "Привет, Zoë", "1. Sign it", "| Tea | 2 |  |", r"| Jam |  | a\|b |"],
        ),
        (
            WORKBOOK,
            "spreadsheetml.sheet",
            ["## Stock", "| Thé |  | 2031-05-17 |", "| Jam | 12.5 |  |", "## Цены", "| Salt | 0 |"],
        ),
        (
            office.slides(),
            "presentationml.presentation",
            ["Plan", "Grow in Łódź", "Say this slowly", "| Year | Goal |", "|  | 40 |"],
        ),
        (rb"{\rtf1\ansi\ansicpg1252 caf\'e9\par}", "rtf", ["café"]),
    ],
    ids=["word", "excel", "powerpoint", "rtf"],
)
async def test_a_document_is_known_by_its_bytes_and_becomes_text(data, kind, lines):
    file = await reader().read("misnamed.txt", "text/plain; charset=utf-8", data)
    assert (file.data, file.charset) == (data, None) and file.media_type.endswith(kind)
    places = [file.text.index(line) for line in lines]
    assert places == sorted(places)


async def test_the_model_is_told_what_it_may_not_see():
    text = (await reader().read("stock.xlsx", None, WORKBOOK)).text
    assert "Old" not in text and "hidden rows" in text


def with_a_damaged_sheet():
    part = zipfile.ZipFile(io.BytesIO(WORKBOOK)).getinfo("xl/worksheets/sheet2.xml")
    start = part.header_offset + 100
    return WORKBOOK[:start] + bytes(20) + WORKBOOK[start + 20 :]


def an_archive():
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        archive.writestr("notes.txt", "Hello")
    return output.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (office.with_password(WORKBOOK), "password"),
        (office.with_password(WORKBOOK)[:2000], "cut short"),
        (LETTER[: len(LETTER) // 2], "cut short"),
        (with_a_damaged_sheet(), "damaged"),
        (an_archive(), "it is not text"),
    ],
    ids=["password", "cut-ole", "cut", "damaged", "zip"],
)
async def test_what_cannot_be_read_is_refused_with_the_reason(data, words):
    status, message = await refusal(data)
    assert status == 415 and words in message and "extra" not in message


async def test_a_requests_documents_share_the_limit(monkeypatch):
    size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(LETTER)).infolist())
    monkeypatch.setenv("AGENT_DOCUMENTS_MAX_BYTES", str(size * 2 - 1))
    await (reading := reader()).read("first", None, LETTER)
    monkeypatch.setattr(conversions, "WORKER", None)  # its directory is enough to refuse it
    status, message = await refusal(LETTER, reading)
    assert status == 413 and "AGENT_DOCUMENTS_MAX_BYTES" in message


@pytest.mark.parametrize("rows", [40, 20_000], ids=["text", "memory"])
async def test_a_small_workbook_with_a_huge_text_is_refused(monkeypatch, rows):
    ends, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: ends.append(run(*a, **k)) or ends[0])
    monkeypatch.setenv("AGENT_DOCUMENTS_MAX_BYTES", str(rows * 100 + 100_000))
    status, message = await refusal(office.repetitive(rows))
    assert status == 413 and "AGENT_DOCUMENTS_MAX_BYTES" in message
    assert (b"memory allocation" in ends[0].stderr) == (rows > 40)


async def test_a_conversion_is_stopped_when_its_time_is_up(monkeypatch, tmp_path):
    (stuck := tmp_path / "stuck.py").write_text("import threading; threading.Event().wait()")
    monkeypatch.setattr(conversions, "WORKER", stuck)
    monkeypatch.setenv("AGENT_DOCUMENTS_SECONDS", "0.1")
    reading = reader()
    for _ in range(2):
        status, message = await refusal(LETTER, reading)
        assert status == 413 and "AGENT_DOCUMENTS_SECONDS" in message


async def test_files_are_read_off_the_event_loop_and_only_so_many():
    threads = set()

    class Watching(Feature):
        def converter(self):
            return lambda file: threads.add(threading.current_thread())

    reading = Reader([Watching()])
    for _ in range(MAX_READ):
        assert isinstance(await reading.read("a.txt", None, b""), File)
    assert threads and threading.current_thread() not in threads
    with pytest.raises(ApiError, match=str(MAX_READ)):
        await reading.read("a.txt", None, b"")


@pytest.fixture(scope="module")
def server(serve_module):
    protocols = ("ag-ui", "responses", "chat-completions", "a2a")
    project = render("strands", "sqlite", protocols=protocols, extras=("documents",))
    receipt = 'return current_turn().attach("receipt.txt", "Paid")'
    return serve_module(
        project.with_agent("probe").edited("app/probes.py", 'return "spent"', receipt)
    )


def was_read(model):
    text = "".join(model.questions[-1].texts("user"))
    return (text.count("Привет, Zoë"), text.count("Новосибирск")) == (1, 1)


def uploads():
    return [upload(name, data, "application/vnd.ms-excel") for name, data in FILES.items()]


def test_a_document_lasts_and_keeps_its_bytes(server, model, tmp_path):
    seen = f"{new_id()}\n\n"
    text = conversions.Conversions(2**20, 30).convert(File.unread("offer.docx", None, LETTER)).text
    steps = Call("spend", {"path": str(tmp_path / "spent")}), Call("file_sizes")
    prompt = model.script(*steps, prompt=f"{seen}{text}\n\n{File.of('list.csv', None, CSV).text}")
    paused = server.ask(seen.strip(), session := new_id(), files=uploads())
    server.restart()
    server.ask(None, session, approvals=[{"id": paused["approvals"][0]["id"], "approved": True}])
    assert model.saw(prompt)[-1][1] == str([len(LETTER), len(CSV)])
    server.ask(model.script(), session)
    assert was_read(model)
    listed = server.session(session).json()["messages"][0]["files"]
    served = [server.session(session, suffix=f"/files/{file['id']}").content for file in listed]
    assert served == [LETTER, CSV]


def test_an_approved_calls_file_outlasts_a_failure(server, model, tmp_path):
    prompt = model.script(Call("spend", {"path": str(tmp_path / "spent")}), Fail())
    [approval] = server.ask(prompt, session := new_id())["approvals"]
    assert server.post(None, session, approvals=[{"id": approval["id"], "approved": True}]).is_error
    [file] = server.session(session).json()["messages"][-1]["files"]
    assert server.session(session, suffix=f"/files/{file['id']}").content == b"Paid"


def test_a_refused_document_costs_no_model_call(server, model):
    count = len(model.questions)
    response = server.post("Look.", files=[upload("a.docx", office.with_password(LETTER))])
    assert (error_code(response), len(model.questions)) == ((415, "unsupported_media_type"), count)


def test_run_turn(server, model):
    variables = project_environment(**server.variables)
    command, given = [server.project.python, "-c", RUN_TURN], json.dumps(uploads()).encode()
    model.questions.clear()
    subprocess.run(command, input=given, cwd=server.project.path, env=variables, check=True)
    assert was_read(model)


def ag_ui(server, contents, thread):
    messages = [{"id": str(n), "role": r, "content": c} for n, (r, c) in enumerate(contents)]
    body = {"threadId": thread, "runId": "r", "messages": messages}
    events = calls.replies(server.http.post("/ag-ui", json=body))
    assert events[-1]["type"] == "RUN_FINISHED", events
    return {event["name"]: event["value"] for event in events if event["type"] == "CUSTOM"}


def responses(server, contents, thread, **fields):
    items = [{"role": role, "content": content} for role, content in contents]
    return client(server).responses.create(input=items, conversation=thread, **fields).model_extra


def chat(server, contents, thread):
    messages = [{"role": role, "content": content} for role, content in contents]
    create, headers = client(server).chat.completions.create, {"X-Session-Id": thread}
    return create(model="agent", messages=messages, extra_headers=headers).model_extra


PARTS = {
    ag_ui: lambda name, data: {
        "type": "document",
        "source": {"type": "data", "value": data, "mimeType": "application/vnd.ms-excel"},
        "metadata": {"filename": name},
    },
    responses: lambda name, data: {"type": "input_file", "filename": name, "file_data": data},
    chat: lambda name, data: {"type": "file", "file": {"filename": name, "file_data": data}},
}


@pytest.mark.parametrize("run", PARTS)
@pytest.mark.parametrize("after", [[], [("assistant", "Read."), ("user", "And?")]], ids=len)
def test_a_protocols_prompt_and_its_replayed_history(server, model, run, after):
    parts = [PARTS[run](file["name"], file["data"]) for file in uploads()]
    model.questions.clear()
    run(server, [("user", parts), *after], new_id())
    assert was_read(model)


@pytest.mark.parametrize("run", PARTS)
def test_a_protocol_lists_a_tools_file(server, model, run):
    prompt = model.script(exporting("report.csv", CSV), "Done.")
    listed = run(server, [("user", prompt)], thread := new_id())["files"]
    [file] = listed["files"] if run is ag_ui else listed
    assert server.session(thread, suffix=f"/files/{file['id']}").content == CSV


def test_a_response_that_is_not_stored_says_that_its_files_are_not(server, model):
    prompt = model.script(exporting("report.csv", CSV), "Done.")
    extra = responses(server, [("user", prompt)], None, store=False)
    assert "files" not in extra and "not kept" in extra["warnings"][0]


def test_a2a(server, model):
    def send(*parts):
        body = calls.call("SendMessage", message=calls.message(*parts))
        return calls.post(server, body).json()["result"]["task"]

    model.questions.clear()
    send(*({"raw": file["data"], "filename": file["name"]} for file in uploads()))
    assert was_read(model)
    task = send({"text": model.script(exporting("all.zip", b"PK\0"), "Done.")})
    assert task["artifacts"][-1]["parts"] == [
        {"raw": "UEsA", "filename": "all.zip", "mediaType": "application/zip"}
    ]


def test_agent_chat_sends_documents_and_saves_a_tools_files(server, model, tmp_path):
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    prompt = model.script(exporting("list.csv", b"new"), exporting("../.up", b"\0"), "Done.")
    lines = [*(f"/attach ~/{name}" for name in FILES), "Look.", prompt, "/save ~", ""]
    done = server.project.run("chat", "--url", server.url, input="\n".join(lines), HOME=tmp_path)
    assert was_read(model) and "/save" in done.stdout
    saved = {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert saved == FILES | {"list (2).csv": b"new", "_._.up": b"\0"}
