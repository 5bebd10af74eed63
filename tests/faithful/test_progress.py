"""Each framework's own way to report from a tool becomes `progress` frames."""

from tests.faithful import Call, on


def reports(frames):
    return [f for f in frames if isinstance(f, dict) and f["type"] == "progress"]


@on("strands", "langgraph", "adk", "autogen")
def test_a_tools_reports_are_tied_to_its_call_and_are_no_part_of_the_reply(site):
    chat, calls = site.chat("progress"), [Call("scan", {"name": name}) for name in ("Emma", "Dune")]
    *frames, done = chat.stream("Scan both", calls, "Done.")
    assert done["result"] == "Done."
    for call in done["tool_calls"]:
        name = call["arguments"]["name"]
        messages = [frame["message"] for frame in reports(frames) if frame["id"] == call["id"]]
        assert (messages, call["result"]) == ([f"{name} 1", f"{name} 2"], "Scanned.")
    assert len(reports(frames)) == 4
    assert "Emma 1" not in str(chat.transcript())


@on("strands")
def test_a_helpers_words_are_not_progress(site):
    frames = site.chat("progress").stream("Ask", Call("ask", {"input": "Well?"}), "Aside.", "Done.")
    assert (frames[-1]["result"], reports(frames)) == ("Done.", [])
