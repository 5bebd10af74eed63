"""Records what a replay needs beside the console's steps."""

import re
from typing import Any

from ...adapters.contract import RUN
from ...core.events import Answers
from ...core.steps import Step
from ...providers.masking import MASK
from ...turns.values import Prepared
from ..console.capture import Capture, harmless
from .unsaved import UnsavedLog, outside_tools

SECRET = re.compile(r"key$|token$|secret|password|credential|cookie", re.I)


class CaseLog(UnsavedLog):
    """A job's own log comes before it, and gives the outcomes in its place."""

    def __init__(self, prepared: Prepared, capture: Capture) -> None:
        super().__init__(prepared)
        self._capture, self._has_tools = capture, False
        with harmless():
            self._given = _given(prepared)
            capture.keep_given(self._given)

    def before_step(self, step: Step) -> None:
        """Later features add the tools, so only the run has them all."""
        super().before_step(step)
        if not self._has_tools and (run := RUN.get()):
            self._has_tools = True
            with harmless():
                self._capture.keep_given(self._given | {"outside_tools": outside_tools(run)})


def _given(prepared: Prepared) -> dict[str, Any]:
    request, said, pause = prepared.request, prepared.input, prepared.origin.pause
    found: dict[str, Any] = {
        "context": _without_secrets(request.context),
        "instructions": request.instructions,
        "roles": sorted(prepared.turn.caller.roles),
    }
    if not isinstance(said, Answers):
        return found | {"input": said.input}
    assert pause
    decided = [(call.tool, said.decisions[call.id]) for call in pause.approvals.values()]
    found["approvals"] = [{"tool": tool} | vars(decision) for tool, decision in decided]
    return found | {"client_results": [said.results[call.id] for call in pause.client_calls]}


def _without_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_secrets(each, name) for each in value]
    return MASK if isinstance(value, str) and SECRET.search(name) else value
