"""Ends a saved pause whose resume failed, so that the model knows what became of its calls.

It works on the saved values alone, so the agent may have changed in any way since.
"""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ...core.events import ToolCall
from ..contract import Run
from ..tool_calls import recap
from .members import ROOT, Member
from .messages import call_of, is_prompt, message, pack, result, text_of, unpack

NO_RESULT = "Error: the turn was interrupted before this call had a result."
Made = dict[str, tuple[ToolCall, str]]


def settled(run: Run, built: list[Member]) -> dict[str, Any]:
    state: dict[str, Any] = unpack(run.state)
    made = _made(run, state)
    told = {member.path or ROOT for member in built if not member.is_helper}
    exchanges = state.get("exchanges", [])
    for path, saved in state["agents"].items():
        messages = saved["messages"]
        known = {_name(use) for use in _uses(messages)}
        others = [each for name, each in made.items() if name not in known]
        helpers = _answer_calls(saved, made)
        if others and helpers:
            helpers[0]["content"].append({"text": recap(others)})
        elif others and path in told:
            _tell(messages, recap(others), exchanges[-1:])
        saved["interrupt_state"] = {"interrupts": {}, "context": {}, "activated": False}
    for team in state.get("teams", {}).values():
        team.pop("paused", None)
    if exchanges:
        exchanges.append(message("assistant", recap(made.values())))
    return dict(pack(state))


def _made(run: Run, state: Any) -> Made:
    """The calls of the last pause, after the approved ones of the exchange's earlier pauses."""
    last = {f"{call.tool} {call.id}": (call, text) for call, text in run.settled}
    arguments = {_name(use): call_of(use).arguments for use in _uses(state)}
    made: Made = {}
    for name, text in run.tool_calls.spent.items():
        tool, _, call_id = name.partition(" ")
        made[name] = ToolCall(call_id, tool, arguments.get(name, {})), text
    return made | last


def _answer_calls(saved: dict[str, Any], made: Made) -> list[Any]:
    """Gives an agent's open calls their results. Returns those of helpers that had paused."""
    messages, pause = saved["messages"], saved["interrupt_state"]
    pending = pause.get("pending_tool_execution") or {}
    done = {each["toolUseId"]: each for each in pending.get("completed_tool_results", ())}
    results, helpers = [], []
    for use in _uses(messages[-1:]):
        call_id = use["toolUseId"]
        if found := made.get(_name(use)):
            use["input"], text = found[0].arguments, found[1]
            results.append(result(call_id, text))
        else:
            results.append(done.get(call_id) or result(call_id, NO_RESULT, "error"))
        if any(f":{quote(call_id, safe='')}:v1:" in name for name in pause["interrupts"]):
            helpers.append(results[-1])
    if results:
        messages.append({"role": "user", "content": [{"toolResult": each} for each in results]})
    return helpers


def _tell(messages: list[Any], text: str, prompts: list[Any]) -> None:
    """`prompts` has the team's, which may not have reached this member."""
    heard = "".join(map(text_of, [*filter(is_prompt, messages)][-1:]))
    messages += [prompt for prompt in prompts if text_of(prompt) not in heard]
    if messages and messages[-1]["role"] == "assistant":
        messages[-1]["content"].append({"text": f"\n\n{text}"})
    else:
        messages.append(message("assistant", text))


def _uses(value: Any) -> Iterator[Any]:
    """The tool calls in messages, or in anything saved that holds messages."""
    if isinstance(value, list):
        for item in value:
            yield from _uses(item)
    elif isinstance(value, dict) and value.keys() >= {"toolUseId", "name", "input"}:
        yield value
    elif isinstance(value, dict):
        yield from _uses([*value.values()])


def _name(use: Any) -> str:
    return f"{use['name']} {use['toolUseId']}"
