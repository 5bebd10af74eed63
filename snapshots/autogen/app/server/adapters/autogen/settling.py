"""Rewrites the state of a pause that ended unfinished as that of a finished turn.

It works on the stored tree (see state.py), so it needs nothing of the agents that waited.
"""

import json
from collections.abc import Iterable, Iterator, Sequence

from autogen_agentchat.agents import SocietyOfMindAgent
from autogen_agentchat.messages import HandoffMessage, TextMessage
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
)

from ...core.events import ToolCall
from .. import inspection
from ..tool_calls import as_call, recap
from .agents import Node, is_a, is_custom, is_superseded, walk
from .scope import Json, restore

UNKNOWN = "Error: the turn was interrupted, and this call may or may not have run."
GRAPH_PROGRESS = ("remaining", "enqueued_any", "ready", "triggered")
Ended = tuple[ToolCall, str]


class Settlement:
    def __init__(self, settled: Sequence[Ended], root: Node) -> None:
        self._settled = {(call.id, call.tool): (call, result) for call, result in settled}
        self._nodes = {node.name: node for node in walk(root)}
        self._to_reset: list[Json] = []

    def apply(self, saved: Json) -> list[Json]:
        """Returns the messages that must go before the next prompt."""
        task = saved.pop("task", [])
        self._close(saved, task)
        before = [*task, self._note(saved)] if _starts_anew(saved) else []
        for team in self._to_reset:
            _reset(team)
        return before

    def _close(self, saved: Json, given: list[Json]) -> None:
        """`given` are the messages that it was answering."""
        was_waiting = any("pause" in each for each in _tree(saved))
        pause = saved.pop("pause", {})
        saved.pop("finished", None)
        for child in saved.get("inner", {}).values():
            self._close(child, given)
        if "reading" in pause:
            self._close_team(saved, pause["reading"])
        elif "id" in pause:
            saved["asked"] = pause["id"]
        elif (turn := _last_turn(saved)) and _calls(turn[-1]):
            self._answer(saved, pause.get("batch", {}))
        elif was_waiting and "context" in saved:  # which went back to the start of its run
            told = AssistantMessage(source=saved["name"], content=recap(self._ended(saved)))
            messages = [*(message.to_model_message() for message in restore(given)), told]
            _set_last_turn(saved, turn + [message.model_dump() for message in messages])
            if is_a(self._nodes.get(saved["name"]), SocietyOfMindAgent):
                self._to_reset += saved["inner"].values()

    def _answer(self, saved: Json, batch: Json) -> None:
        turn, inner, results = _last_turn(saved), saved.get("inner", {}), []
        for call in _calls(turn[-1]):
            ran, text = self._settled.get((call["id"], call["name"]), (None, UNKNOWN))
            if ran and ran.arguments != as_call("", "", call["arguments"]).arguments:
                call["arguments"] = json.dumps(ran.arguments, ensure_ascii=False)
            known = saved.get("results", {}) | batch.get("results", {})
            text, is_error = known.get(call["id"], (text, False))
            if call["id"] in batch.get("entered", ()) and call["id"] not in known:
                helpers = [inner[call["name"]]] if call["name"] in inner else inner.values()
                text = recap(self._ended(*helpers))
            results.append(
                FunctionExecutionResult(
                    call_id=call["id"], name=call["name"], content=text, is_error=is_error
                )
            )
        node = self._nodes.get(saved["name"])
        turn = [each for each in turn if not is_superseded(node, each["type"], each["content"])]
        turn.append(FunctionExecutionResultMessage(content=results).model_dump())
        _set_last_turn(saved, turn)
        saved["interrupted"] = len(turn)

    def _close_team(self, saved: Json, reading: dict[str, int]) -> None:
        manager, members = saved["manager"], saved["members"]
        for member in (each for each in members if each["name"] in reading):
            count = reading[member["name"]]
            given = member["unread"][:count]
            self._close(member, given)
            note = self._note(member)
            if "asked" in member and given and given[-1].get("target") == member["name"]:
                back = {"target": given[-1]["source"], "content": note["content"]}
                note = dict(HandoffMessage(source=member["name"], **back).dump())  # for a swarm
            manager["message_thread"].append(note)
            if is_informed := not _starts_anew(member):
                del member["unread"][:count]
            for other in members:
                if not (other is member and is_informed):
                    other["unread"].append(note)
        # The next prompt starts where this one did.
        if "next_speaker_index" in manager:
            spoken = manager["current_turn"] + 1
            manager["next_speaker_index"] = (manager["next_speaker_index"] - spoken) % len(members)
        for name in ("current_turn", "previous_speaker", *GRAPH_PROGRESS):
            manager.pop(name, None)

    def _note(self, saved: Json) -> Json:
        return dict(TextMessage(source=saved["name"], content=recap(self._ended(saved))).dump())

    def _ended(self, *entries: Json) -> Iterator[Ended]:
        """The calls of this exchange, as those outside these agents may know them."""
        for saved in entries:
            if is_custom(self._nodes.get(saved["name"])):  # it may filter what they gave
                ids = {each.get("asked") for each in _tree(saved)}
                ids |= {call.id for each in _tree(saved) for call, _ in _exchange(each)}
                yield from (ended for ended in self._settled.values() if ended[0].id in ids)
                continue
            yield from (e for e in self._settled.values() if e[0].id == saved.get("asked"))
            yield from _exchange(saved)
            if "interrupted" not in saved:  # or else its results tell of its helpers
                yield from self._ended(*_children(saved))


def _starts_anew(saved: Json) -> bool:
    """Whether it would know nothing of the exchange at its next run."""
    if "manager" in saved:
        return bool(saved["manager"].get("type") == "MagenticOneOrchestratorState")
    return "inner" in saved and not any("context" in each for each in _tree(saved))


def _reset(team: Json) -> None:
    """As a SocietyOfMindAgent does after each run."""
    for saved in inspection.walk(team, lambda each: each.get("members", ())):
        saved.pop("interrupted", None)
        saved["unread"] = []
        if "context" in saved:
            saved["context"]["messages"] = []
        if "manager" in saved:
            saved["manager"]["message_thread"] = []


def _exchange(saved: Json) -> Iterator[Ended]:
    calls: dict[str, ToolCall] = {}
    for message in _last_turn(saved):
        calls |= {c["id"]: as_call(c["id"], c["name"], c["arguments"]) for c in _calls(message)}
        if message["type"] == "FunctionExecutionResultMessage":
            results = (result for result in message["content"] if result["call_id"] in calls)
            yield from ((calls[result["call_id"]], result["content"]) for result in results)


def _calls(message: Json) -> list[Json]:
    has_calls = message["type"] == "AssistantMessage" and isinstance(message["content"], list)
    return message["content"] if has_calls else []


def _last_turn(saved: Json) -> list[Json]:
    count = saved["turns"][-1] if "context" in saved else 0
    return saved["context"]["messages"][-count:] if count else []


def _set_last_turn(saved: Json, turn: list[Json]) -> None:
    messages = saved["context"]["messages"]
    messages[len(messages) - len(_last_turn(saved)) :] = turn
    saved["turns"][-1] = len(turn)


def _children(saved: Json) -> Iterable[Json]:
    return (*saved.get("members", ()), *saved.get("inner", {}).values())


def _tree(saved: Json) -> Iterator[Json]:
    return inspection.walk(saved, _children)
