"""LangGraph: a tool's writes are in what it returns, but for those of a subgraph that it runs."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langgraph.errors import GraphInterrupt, ParentCommand, is_invalid_resume
from langgraph.types import Command, Overwrite, Send, interrupt

from ....adapters.langgraph import private
from ....adapters.langgraph.scope import ENTERED
from ....adapters.langgraph.state import Saved, path_of
from ....adapters.langgraph.tool_calls import tool_message
from ....adapters.tool_calls import as_call
from ....core.events import ToolCall
from ..errors import CutOffError
from ..log import StepLog
from ..tools import Take
from ..waiting import as_async, blocking
from ..writes import Json, Watch

SAME, EDITED, OWN_CALL = "$same ", "$edited ", "$call"


async def tool(log: StepLog, run: Any, node: Any, request: Any, *rest: Any) -> Any:
    """In a ToolNode."""
    given = request.tool_call
    call = as_call(given["id"], given["name"], given["args"])
    take, result = await _recorded(log, call, lambda: run(node, request, *rest))
    return result if take.text is None else tool_message(given, take.text, _status(take))


async def direct(log: StepLog, run: Any, own: Any, given: Any, *rest: Any, **options: Any) -> Any:
    """One that a node invokes itself."""
    asked, call_id = ENTERED.get(), options.get("tool_call_id")
    call = as_call(asked.id if asked else call_id, own.name, given)
    take, result = await _recorded(log, call, lambda: run(own, given, *rest, **options))
    if (text := take.text) is None:
        return result
    if take.is_error and not asked:
        raise CutOffError(own.name)
    return tool_message({"name": own.name, "id": call_id}, text, _status(take)) if call_id else text


def tool_blocking(log: StepLog, run: Any, *given: Any) -> Any:
    return blocking(tool(log, as_async(run), *given))


def direct_blocking(log: StepLog, run: Any, *given: Any, **options: Any) -> Any:
    return blocking(direct(log, as_async(run), *given, **options))


async def _recorded(log: StepLog, call: ToolCall, run: Callable[[], Any]) -> tuple[Take, Any]:
    """With the result, unless the take has text to give in its place."""
    config, packer, ending = ensure_config(), log.parts["packer"], None
    earlier = private.messages_of_node(config)
    async with log.tool(call, _subgraphs(log, config), pauses=GraphInterrupt) as take:
        if take.runs:
            try:
                result = await run()
            except ParentCommand as command:
                result, ending = command.args[0], command
            except GraphInterrupt as pause:
                with suppress(TypeError, ValueError):
                    take.asks = [packer.pack(each.value) for each in pause.args[0]]
                raise
            except Exception as error:
                take.unkept = "paused" if is_invalid_resume(error) else None
                raise
            try:
                portable = _each_message(result, _by_place(earlier, call.id))
                take.result = [packer.pack(portable), bool(ending)]
            except (TypeError, ValueError):
                take.unkept = "lost"
    while take.asks:  # the answers to its earlier questions come first
        interrupt(packer.unpack(take.asks[0]))
    if take.text is not None:
        return take, None
    if not take.runs:
        result = _each_message(packer.unpack(take.result[0]), _by_id(earlier, call.id))
        ending = ParentCommand(result) if take.result[1] else None
    if ending:
        raise ending
    return take, result


def _status(take: Take) -> str:
    return "error" if take.is_error else "success"


def _by_place(earlier: list[Any], call_id: str) -> Callable[[Any], Any]:
    """A handoff returns the whole history, whose ids are others in the next run."""
    places = {getattr(message, "id", None): place for place, message in enumerate(earlier)}

    def change(message: Any) -> Any:
        if message.id and (place := places.get(message.id)) is not None:
            if message == earlier[place]:
                return HumanMessage("", id=f"{SAME}{place}")
            return message.model_copy(update={"id": f"{EDITED}{place}"})
        is_answer = isinstance(message, ToolMessage) and message.tool_call_id == call_id
        return message.model_copy(update={"tool_call_id": OWN_CALL}) if is_answer else message

    return change


def _by_id(earlier: list[Any], call_id: str) -> Callable[[Any], Any]:
    def change(message: Any) -> Any:
        if (name := message.id or "").startswith(SAME):
            return earlier[int(name.removeprefix(SAME))]
        if name.startswith(EDITED):
            message.id = earlier[int(name.removeprefix(EDITED))].id
        if isinstance(message, ToolMessage) and message.tool_call_id == OWN_CALL:
            message.tool_call_id = call_id
        return message

    return change


def _each_message(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, BaseMessage):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_each_message(item, change) for item in value)
    if type(value) is dict:
        return {key: _each_message(item, change) for key, item in value.items()}
    if isinstance(value, Command):
        update, goto = _each_message([value.update, value.goto], change)
        return replace(value, update=update, goto=goto)
    if isinstance(value, Overwrite):
        return Overwrite(_each_message(value.value, change))
    if isinstance(value, Send) and value.timeout is None:
        return Send(value.node, _each_message(value.arg, change))
    return value


def _subgraphs(log: StepLog, config: Any) -> Watch:
    """Those that keep their history from one call of a tool to the next."""
    saver, packer = log.parts["saver"], log.parts["packer"]
    path = path_of(config.get("configurable", {}).get("checkpoint_ns", ""))

    def read() -> Json:
        graphs = saver.graphs.copy().items()
        own = {n: saved for n, saved in graphs if ":" not in n and f"{n}|".startswith(f"{path}|")}
        return {name: packer.pack(vars(it) | {"writes": []}) for name, it in own.items()}

    def write(graphs: Json, changed: Collection[str]) -> None:
        for name in graphs.keys() & changed:
            saver.graphs[name] = Saved(**packer.unpack(graphs[name]))

    return Watch((id(saver), path), read, write)
