"""What `agent eval` does. Each revision plays today's cases, and one judge hears them all."""

import asyncio
import os
from collections.abc import Container
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pydantic_evals as evals
import typer
from pydantic import BaseModel
from rich.markup import escape

from ....providers.prices import cost_usd
from ..case import Case, ToolStep
from ..playing import NO_TRACES, PlayedTurn, Player
from . import checks, revisions
from .judges import Judges, provider_failure
from .outcomes import OUTCOMES, Answer, Call, Outcome
from .reports import CaseResult, Check, Report, Run, Side

QUIET = {**NO_TRACES, "LOGFIRE_SEND_TO_LOGFIRE": "false", "PYDANTIC_AI_NO_BANNER": "1"}
CURRENT = "working tree"
Outcomes = dict[str, list[Outcome]]


class Order(BaseModel):
    cases: dict[str, Case]
    repeat: int
    concurrency: int
    run_tools: list[str]


async def evaluate(order: Order, against: str | None, judge: str | None) -> Report:
    os.environ.update(QUIET)
    with ExitStack() as stack:
        revision = None
        if against is not None:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="agent-eval-")))
            revision = revisions.check_out(against, scratch)
        async with Player() as player:
            judges, other = Judges(player, judge, order.concurrency), None
            if revision:
                earlier = await asyncio.to_thread(_played_by, revision, order, scratch / "handover")
                other = await _judge(order, earlier, judges, revision.name)
            current = await _judge(order, await _play(order, player), judges, CURRENT)
    return Report(current=current, against=other, judge_tokens=judges.tokens)


async def play_for_another(handover: Path) -> None:
    """In the other revision's process. The file brings the order, and takes the outcomes back."""
    order = Order.model_validate_json(handover.read_bytes())
    async with Player() as player:
        revisions.check_imports()
        handover.write_bytes(OUTCOMES.dump_json(await _play(order, player)))


def _played_by(revision: revisions.Revision, order: Order, handover: Path) -> Outcomes:
    note = " It lacks the extra evals, so its agent runs in today's server."
    typer.echo(f"Playing {revision.name} first.{note * revision.borrows_server}", err=True)
    handover.write_text(order.model_dump_json(exclude_defaults=True), "utf-8")
    revision.run(["eval", "--handover", str(handover)])
    return OUTCOMES.validate_json(handover.read_bytes())


async def _play(order: Order, player: Player) -> Outcomes:
    async def play(name: str) -> Outcome:
        return _outcome(await player.play(order.cases[name], True, order.run_tools))

    cases: list[evals.Case[str, Outcome]] = [evals.Case(name=n, inputs=n) for n in order.cases]
    report = await evals.Dataset(name="cases", cases=cases).evaluate(
        play, task_name="the agent", repeat=order.repeat, max_concurrency=order.concurrency
    )
    outcomes: Outcomes = {name: [] for name in order.cases}
    for run in report.cases:
        outcomes[run.inputs].append(run.output)
    for broken in report.failures:
        outcomes[broken.inputs].append(Outcome(answers=[Answer(error=broken.error_message)]))
    return outcomes


def _outcome(turns: list[PlayedTurn]) -> Outcome:
    costs = [cost_usd(step) for turn in turns for step in turn.model_calls]
    offered = {
        name: tool.get("parameters")
        for turn in turns
        for request in turn.requests
        for name, tool in (request.tools or {}).items()
    }
    outcome = Outcome(
        answers=[_answer(turn, offered) for turn in turns],
        tools={name: it for turn in turns for name, it in turn.forbidden.items()} | offered,
        input_tokens=sum(turn.usage.input_tokens for turn in turns),
        output_tokens=sum(turn.usage.output_tokens for turn in turns),
        cost_usd=None if None in costs else sum(filter(None, costs)),
        seconds=sum(turn.seconds for turn in turns),
    )
    if failure := provider_failure(turns[-1]):
        outcome.provider_failure = f"turn {len(turns)}: {failure}"
        outcome.answers.pop()
    return outcome


def _answer(turn: PlayedTurn, offered: Container[str]) -> Answer:
    ran = [step for _, step in turn.pairs if isinstance(step, ToolStep)]
    return Answer(
        text=turn.text,
        output=None if turn.output == turn.text else turn.output,
        calls=[Call(tool=call.tool, arguments=call.arguments) for call in turn.calls],
        unasked=[
            Call(tool=it.tool, arguments=it.arguments) for it in ran if it.tool not in offered
        ],
        results=[f"{Call(tool=it.tool, arguments=it.arguments)}: {it.result}" for it in ran],
        unheld=[Call(tool=call.tool, arguments=call.arguments) for call in turn.unheld],
        error=f"{turn.error.code}: {turn.error.message}" if turn.error else None,
    )


async def _judge(order: Order, outcomes: Outcomes, judges: Judges, revision: str) -> Side:
    async def answers(outcome: Outcome) -> Outcome:
        return outcome

    results: dict[str, CaseResult] = {}
    runs: list[evals.Case[Outcome, Outcome, Any]] = []
    for name, case in order.cases.items():
        basis, evaluators = checks.for_case(case, judges.for_case(case))
        results[name] = CaseResult(name=name, judged_by=basis, runs=[])
        runs += [evals.Case(inputs=o, metadata=name, evaluators=evaluators) for o in outcomes[name]]
    dataset = evals.Dataset(name="cases", cases=runs, evaluators=[checks.finishes])
    report = await dataset.evaluate(answers, task_name=escape(f"the answers of {revision}"))
    for broken in report.failures:
        raise RuntimeError(broken.error_stacktrace)
    for run in report.cases:
        found = [Check(name=n, passed=r.value, reason=r.reason) for n, r in run.assertions.items()]
        errors = [
            f"{it.name}: the judge failed: {it.error_message}" for it in run.evaluator_failures
        ]
        errors += filter(None, [run.output.provider_failure])
        results[str(run.metadata)].runs.append(Run(checks=found, errors=errors, outcome=run.output))
    return Side(revision=revision, cases=[*results.values()])
