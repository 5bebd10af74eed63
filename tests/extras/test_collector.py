"""Six frameworks' spans as otel-tui shows them. It runs the OpenTelemetry Collector's receiver."""

import re
import shlex
import shutil
import socket
import subprocess
from collections import Counter

import pytest

from tests.extras.test_console_frameworks import STEPS, WIRES, consulted, traced
from tests.harness import free_port, new_id, wait_for

pytestmark = pytest.mark.all_pairs


class Viewer:
    """It has no other output than its screen."""

    def __init__(self, folder):
        self._socket, self.port = folder / "tmux", free_port()
        program = shutil.which("otel-tui")
        assert program, "`.ci/run --all-pairs` installs otel-tui"
        ports = f"--http {self.port} --grpc {free_port()}"
        command = f"{shlex.quote(program)} --host 127.0.0.1 {ports} --disable-internal-metrics"
        self.tmux("new-session", "-d", "-x", "400", "-y", "200", command)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def screen(self, is_wanted):
        def look():
            seen = self.tmux("capture-pane", "-p")
            return is_wanted(seen) and seen == self.tmux("capture-pane", "-p") and seen

        return wait_for(look)

    def spans(self):
        """The fields and attributes of each span in the last trace, by its id."""
        self.screen(lambda seen: "span count" in seen)
        self.tmux("send-keys", "End", "Enter")  # AutoGen has traces from start-up too
        rows = self.screen(lambda seen: "parent span id" in seen).count("┼")
        found = {}
        for _ in range(rows):
            seen = self.screen(lambda seen: fields(seen).get("span id") not in (None, *found))
            found[fields(seen)["span id"]] = fields(seen)
            self.tmux("send-keys", "Down")
        return found


def fields(screen):
    return dict(re.findall(r"──(\w[\w. ]*): (.*?) *│$", screen, re.M))


@pytest.fixture
def viewer(tmp_path_factory):
    viewer = Viewer(tmp_path_factory.mktemp("otel"))
    try:
        wait_for(viewer.listens)
        yield viewer
    finally:
        viewer.tmux("kill-server")


@pytest.mark.parametrize(("framework", "provider"), WIRES)
def test_a_real_collector_holds_each_step_once(viewer, framework, provider):
    with traced(framework, provider, f"http://127.0.0.1:{viewer.port}") as desk:
        arguments, _ = consulted(desk, session := new_id())
        desk.server.process.terminate()
        desk.server.process.wait(60)
    spans = viewer.spans()
    [turn] = [span for span in spans.values() if span["name"] == "turn"]
    assert (turn["gen_ai.conversation.id"], turn["gen_ai.usage.output_tokens"]) == (session, "15")
    roots = [span["name"] for span in spans.values() if span["parent span id"] not in spans]
    assert roots == ["POST /invocations"]
    steps = [(STEPS.get(span.get("gen_ai.operation.name")), span) for span in spans.values()]
    assert Counter(kind for kind, _ in steps if kind) == {"model": 3, "tool": 1}
    assert [span["gen_ai.tool.name"] for kind, span in steps if kind == "tool"] == ["consult"]
    for span in (span for kind, span in steps if kind == "model"):
        assert span["gen_ai.request.model"] and span["gen_ai.usage.output_tokens"] == "5"
    for text in (*arguments.values(), "It is 42.", "They say"):
        assert text not in str(spans)
