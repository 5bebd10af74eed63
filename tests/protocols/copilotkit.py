"""CopilotKit's own client and runtime, in one Node process."""

import json
import re
import subprocess
from contextlib import contextmanager

from tests.harness import ROOT, new_id
from tests.harness.projects import clean_environment
from tests.harness.servers import free_port
from tests.protocols.clients import NODE, node_folder


class CopilotKit:
    def __init__(self, process, folder):
        self._process, self._folder = process, folder

    def ask(self, **command):
        print(json.dumps(command), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert not answer["complaints"], answer
        return answer

    def recipe(self, server):
        """Start the runtime that the docs give, and return its port."""
        [code] = re.findall(
            r"`runtime.mjs`.*?```js\n(.*?)```",
            (ROOT / "docs/reference/protocols/ag-ui.md").read_text(),
            re.S,
        )
        port, file = free_port(), self._folder / f"{new_id()}.mjs"
        assert "http://127.0.0.1:8080" in code and "listen(4000" in code
        code = code.replace("listen(4000", f"listen({port}")
        file.write_text(code.replace("http://127.0.0.1:8080", server.url))
        self.ask(runtime="recipe", file=file.as_uri())
        return port

    def stock(self, server):
        """Start a runtime with CopilotKit's default runner, and return its port."""
        self.ask(runtime="stock", url=f"{server.url}/ag-ui", port=(port := free_port()))
        return port


class Page:
    """One `CopilotKitCore`, as a browser tab has."""

    def __init__(self, kit, port, thread_id=None, user="ana"):
        self.id, self._kit = thread_id or new_id(), kit
        self._page = {
            "page": new_id(),
            "runtimeUrl": f"http://127.0.0.1:{port}/api/copilotkit",
            "headers": {"Authorization": f"Bearer key-of-{user}"},
            "threadId": self.id,
        }

    def do(self, action, **fields):
        return self._kit.ask(action=action, **self._page, **fields)


@contextmanager
def running():
    folder = node_folder(NODE / "copilotkit")
    environment = clean_environment(COPILOTKIT_TELEMETRY_DISABLED="true", NO_PROXY="127.0.0.1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", "driver.js"], cwd=folder, env=environment, **pipes) as process:
        yield CopilotKit(process, folder)
