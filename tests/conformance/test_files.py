"""Files are stored once and stay private; progress and reasoning are not stored at all."""

import json
from urllib.parse import quote

from tests.conformance.steps import answers, unwrapped
from tests.conformance.targets import BEN
from tests.harness import Call, Fail, Reply, new_id
from tests.harness.files import RUSSIAN, as_prompt, exporting, pdf, png, received, upload


def send(server, model, session, files, *steps):
    text = f"prompt-{new_id()}"
    prompt = model.script(*steps, prompt=as_prompt(text, *files))
    return text, prompt, server.post(text, session, files=files)


def test_a_file_is_listed_served_to_its_owner_and_erased(server, model, session):
    image = png(200_000)  # in each of the next snapshots too, it would fill the session
    text, _, response = send(server, model, session, [upload('my "cat".png', image)])
    assert response.is_success, response.text
    for _ in range(3):
        server.ask(model.script(), session)
    assert received(model.questions[-1]) == [("image/png", image)]
    first = server.session(session).json()["messages"][0]
    [file] = first["files"]
    assert (first["content"], file["name"], file["size"]) == (text, 'my "cat".png', len(image))
    path = f"/files/{file['id']}"
    served = server.session(session, suffix=path)
    assert served.content == image
    assert (
        served.headers["content-disposition"] == "attachment; filename*=UTF-8''my%20%22cat%22.png"
    )
    assert server.session(session, suffix=path, headers=BEN).status_code == 404
    server.session(session, "DELETE")
    server.ask(model.script(), session)
    assert server.session(session, suffix=path).status_code == 404


def test_a_failed_turn_keeps_no_file(server, model, session):
    server.ask(model.script(), session)
    _, prompt, response = send(server, model, session, [upload("a.png", png())], Fail())
    assert response.is_error
    file_id = prompt.rpartition(" ")[2].rstrip("]")
    assert server.session(session, suffix=f"/files/{file_id}").status_code == 404


def test_tools_read_the_prompts_files_also_after_a_pause(server, model, session, tmp_path):
    files = [upload("Données.CSV", b"\xef\xbb\xbfa,b\r\n1,2\r\n", "application/vnd.ms-excel")]
    steps = Call("spend", {"path": str(tmp_path / "spent")}), Call("file_sizes")
    _, prompt, paused = send(server, model, session, files, *steps)
    assert prompt.endswith('<file name="Données.CSV">\na,b\n1,2\n\n</file>')
    server.ask(None, session, approvals=answers(paused.json()))
    assert json.loads(unwrapped(model.saw(prompt)[-1][1])) == [13]


def test_a_tool_gives_the_user_files_of_any_type(server, model, session):
    page = 'a"; b\r\nX: ü.html'
    files = {"report.csv": RUSSIAN.encode("cp1251"), page: b"<script></script>", "a.zip": b"PK\0\1"}
    calls = [exporting(name, data, tell=name != page) for name, data in files.items()]
    reply = server.ask(prompt := model.script(*calls, "Done."), session)
    assert [file["name"] for file in reply["files"]] == ["report.csv", 'a"; bX: ü.html', "a.zip"]
    report, _, archive = (text for role, text in model.saw(prompt) if role == "tool")
    assert "Новосибирск" in unwrapped(report) and "is not shown" in archive
    assert received(model.questions[-1]) == []
    messages = server.session(session).json()["messages"]
    listed = [(each["role"], file) for each in messages for file in each.get("files", ())]
    csv, html, other = reply["files"]
    assert listed == [("tool", csv), ("tool", other), ("assistant", html)]
    for file, data in zip(reply["files"], files.values(), strict=True):
        served = server.session(session, suffix=f"/files/{file['id']}")
        assert served.content == data
        assert served.headers["content-type"] == "application/octet-stream"
        assert served.headers["x-content-type-options"] == "nosniff"
        disposition = served.headers["content-disposition"]
        assert disposition == "attachment; filename*=UTF-8''" + quote(file["name"], safe="")


def test_a_pdf_keeps_what_is_before_its_header_except_for_the_model(server, model, session):
    report = pdf()
    files = [upload("scan.pdf", saved := b"\xef\xbb\xbf\r\n" + report)]
    _, prompt, _ = send(server, model, session, files, Call("file_sizes"))
    assert json.loads(unwrapped(model.saw(prompt)[-1][1])) == [len(saved)]
    assert received(model.questions[-1]) == [("application/pdf", report)]
    server.ask(model.script(), session)
    assert received(model.questions[-1]) == [("application/pdf", report)]
    [file] = server.session(session).json()["messages"][0]["files"]
    assert server.session(session, suffix=f"/files/{file['id']}").content == saved


def test_progress_is_tied_to_its_call_and_never_kept(server, model, session):
    calls = [Call("report", {"times": 2}), Call("report_async", {"times": 3})]
    *frames, done = server.stream(prompt := model.script(calls, "Done."), session)
    assert done["type"] == "done", done
    for call in calls:
        about = [f for f in frames if isinstance(f, dict) and f["id"] == call.id]
        steps = [f"step {n} of {call.tool}" for n in range(call.arguments["times"])]
        assert [f.get("message", f["type"]) for f in about] == ["tool_call", *steps, "tool_result"]
    assert "step 0" not in str(model.saw(prompt)) + server.session(session).text


def test_progress_in_a_tight_loop_is_thinned(server, model, session):
    frames = server.stream(model.script(Call("report", {"times": 50_000})), session)
    messages = [f["message"] for f in frames if isinstance(f, dict) and f["type"] == "progress"]
    assert len(messages) < 500
    assert messages[-1] == "step 49999 of report"


def test_reasoning_is_not_shown_unless_asked_for(server, model, session):
    *frames, done = server.stream(model.script(Reply("Four.", thinks=True)), session)
    assert (frames, done["result"]) == (["Four."], "Four.")
