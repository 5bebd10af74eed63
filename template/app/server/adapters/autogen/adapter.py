"""AutoGen: an agent holds its conversation, so each turn builds one and loads the session."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial, reduce
from operator import getitem
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core.models import ChatCompletionClient

from ...core.errors import ApiError
from ...core.events import Answers
from ..contract import ExternalTool, Outcome, Run, Setup, refuse_name_clash
from . import hooks, private
from .agents import Node, held, own_tools, speakers, walk
from .cast import CAST, Cast
from .filters import (
    immediate_filters,
    later_filters,
    needs_whole_run,
    screened,
)
from .history import History
from .refusals import examine
from .reply import Reporter
from .rewinding import attempt
from .turn import APPROVED, IN_FUNCTION, Json, Paused, Turn, dump


class AutoGenAdapter:
    framework = "autogen"

    def __init__(self, build_agent: Callable[[], Node], setup: Setup) -> None:
        private.check()
        hooks.install()
        self._build_agent, self._bridge = build_agent, setup.memory
        sample, self._shared = examine(build_agent, setup)
        self.filters: Sequence[str] = immediate_filters(sample) + later_filters(sample)
        self._tools: dict[str, list[Any]] = {}
        for node in walk(sample):
            for client in held(node, ChatCompletionClient).values():
                private.check_client(client)
            for name, tool in own_tools(node).items():
                self._tools.setdefault(name, []).append(tool)
        agents = [node for node in speakers(sample) if isinstance(node, AssistantAgent)]
        self._takes_tools = any(a._model_client.model_info["function_calling"] for a in agents)
        self._taken = {name for agent in agents for name in own_tools(agent)}
        self._taken |= {tool.name for agent in agents for tool in agent._handoff_tools}

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        refuse_name_clash(tools, self._taken)
        if not self._takes_tools and any(tool.call is None for tool in tools):
            raise ApiError(
                "invalid_request",
                "This agent cannot call the client's tools: in AutoGen that takes an "
                "AssistantAgent whose model has function calling. Send the request without tools.",
            )

    def parameters(self, tool: str) -> dict[str, Any] | None:
        schemas = [dict(each.schema["parameters"]) for each in self._tools.get(tool, ())]
        if all(schema == schemas[0] for schema in schemas):
            return schemas[0] if schemas else None
        return {"anyOf": schemas}  # members' tools of one name

    async def run(self, run: Run) -> Outcome:
        turn = Turn(run)
        # A team does not let a cancellation through until its work is done. So it runs in a task
        # of its own, and the token stops that work.
        task = asyncio.create_task(self._run(turn))
        try:
            return await asyncio.shield(task)
        except RuntimeError as error:
            raise error from turn.error or turn.cause or error.__cause__
        finally:
            turn.token.cancel()
            task.cancel()

    async def _run(self, turn: Turn) -> Outcome:
        CAST.set(cast := Cast(turn, self._shared, self._bridge))
        for inside in IN_FUNCTION, APPROVED:
            inside.set(False)  # a tool of another turn may have started this one
        run, root = turn.run, cast.copies.own(self._build_agent())
        later = later_filters(root)
        run.hold(filters := immediate_filters(root) + later)  # it may differ from the sample
        turn.is_filtered = bool(filters) and run.reply.held
        cast.take_on(root, set(screened(root)) if turn.is_filtered else ())
        history = History(turn, root)
        task = await history.start()
        turn.seen.update(message.id for message in task or ())
        earlier = {}
        if isinstance(run.input, Answers):
            earlier, turn.keep = run.state.get("reply", {}), partial(_keep, cast, history)
        reporter = Reporter(turn, root, earlier)
        stream = _messages(
            root, task=task, cancellation_token=turn.token, output_task_messages=False
        )
        with suppress(Paused):
            async with attempt(turn, root), aclosing(stream):
                async for message in stream:
                    reporter.add(message)
        if turn.error:
            raise turn.error
        reporter.close(paused=bool(turn.waiting))
        turn.word_questions(reporter.last_words)
        state = await history.export()
        if called := await cast.export():
            state["called"] = called
        if turn.waiting:
            state |= {"task": dump(task or ()), "reply": reporter.export()}
        in_client = [call.id for call in turn.waiting if call.tool in run.client_tools]
        # A question follows the text that it is about.
        unfiltered = bool(later) and len(turn.waiting) > len(turn.questions)
        return Outcome(state, turn.waiting, turn.questions, in_client, reporter.output, unfiltered)


async def _messages(root: Node, **options: Any) -> AsyncGenerator[Any, None]:
    if needs_whole_run(root):
        result = await root.run(**options)
        for whole in (*result.messages, result):
            yield whole
        return
    async with aclosing(root.run_stream(**options)) as stream:
        async for message in stream:
            yield message


async def _keep(cast: Cast, history: History) -> None:
    """Should the turn fail, what the answered calls stored stays with their results."""

    def update(state: Any) -> Any:
        for path, fields in written:
            entry: Json = reduce(getitem, path, state)
            entry.update(fields)
        return state | {"called": called}

    with suppress(Exception):  # of an owner's `save_state`, which the turn's end will report
        written, called = [each async for each in history.written()], await cast.export()
        cast.turn.run.keep_state(update)
