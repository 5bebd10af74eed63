"""A case's expectations, or else its recording, as evaluators of pydantic-evals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from pydantic_ai.models import Model
from pydantic_evals.evaluators import (
    Contains,
    EvaluationReason,
    Evaluator,
    EvaluatorContext,
    EvaluatorOutput,
    LLMJudge,
)

from ..case import Case, CaseTurn, model_steps, tool_steps
from ..likeness import Likeness
from .expectations import Expectations, ExpectedCall
from .outcomes import Answer, Basis, Call, Outcome, shown

Context = EvaluatorContext[Any, Outcome, Any]
SAME_MEANING = "The output states the same facts and decisions as the expected one, in any words."


@dataclass(repr=False)
class OfTurn(Evaluator[Any, Outcome, Any]):
    """Says nothing of a turn that has no answer: what stopped the case is reported instead."""

    turn: int
    label: str

    def get_default_evaluation_name(self) -> str:
        return f"turn {self.turn + 1} {self.label}"

    async def evaluate(self, ctx: Context) -> EvaluatorOutput:
        answers = ctx.output.answers
        if self.turn >= len(answers) or answers[self.turn].error:
            return {}
        return await self.check(answers[self.turn], ctx)

    async def check(self, answer: Answer, ctx: Context) -> EvaluationReason:
        raise NotImplementedError


@dataclass(repr=False)
class Calls(OfTurn):
    expected: ExpectedCall
    wanted: bool
    held: Sequence[str]
    """The tools that the case has a step of."""

    async def check(self, answer: Answer, ctx: Context) -> EvaluationReason:
        calls = answer.calls + [call for call in answer.unasked if call not in answer.calls]
        found = any(
            call.tool == self.expected.tool and holds(call.arguments or {}, self.expected.arguments)
            for call in calls
        )
        if not (self.wanted or found) and (mistake := self._mistake(ctx.output.tools)):
            return EvaluationReason(False, f"this could never fail, since {mistake}")
        return EvaluationReason(found == self.wanted, f"it called {_listed(calls)}")

    def _mistake(self, tools: dict[str, Any]) -> str | None:
        tool, known = self.expected.tool, [*tools, *self.held]
        if tool not in known:
            near = "".join(f" Did you mean {it}?" for it in get_close_matches(tool, known, 1))
            remedy = f"If it has one at other times, add `- tool: {tool}` to a turn's steps."
            return f"the agent has no tool {tool}.{near} {remedy}"
        schema = tools.get(tool) or {}
        if (fields := schema.get("properties")) and not schema.get("additionalProperties"):
            for name in sorted(self.expected.arguments.keys() - fields.keys()):
                return f"{tool} has no argument {name}. It has {', '.join(fields)}."
        return None


@dataclass(repr=False)
class Says(OfTurn):
    text: str
    wanted: bool

    async def check(self, answer: Answer, ctx: Context) -> EvaluationReason:
        said = answer.text if answer.output is None else f"{answer.text} {whole(answer)}"
        context: EvaluatorContext[Any, Any, Any] = ctx
        found = Contains(self.text, case_sensitive=False).evaluate(replace(context, output=said))
        return EvaluationReason(found.value == self.wanted, f"it said {said!r}")


@dataclass(repr=False)
class Gives(OfTurn):
    output: Any

    async def check(self, answer: Answer, ctx: Context) -> EvaluationReason:
        given = answer.text if answer.output is None else answer.output
        return EvaluationReason(holds(given, self.output), f"it gave {shown(given)}")


@dataclass(repr=False)
class Meets(OfTurn):
    rubric: str
    prompts: Sequence[str]
    judge: Model
    recorded: str | None = None

    async def check(self, answer: Answer, ctx: Context) -> EvaluationReason:
        if (said := whole(answer)) == self.recorded:
            return EvaluationReason(True, "it said the same")
        lines = []
        for prompt, each in zip(self.prompts[: self.turn + 1], ctx.output.answers, strict=False):
            lines += [f"user: {prompt}", *(f"tool {result}" for result in each.results)]
            lines += [] if each is answer else [f"assistant: {whole(each)}"]
        context: EvaluatorContext[Any, Any, Any] = ctx
        context = replace(context, inputs=lines, output=said, expected_output=self.recorded)
        judge = LLMJudge(self.rubric, self.judge, True, self.recorded is not None)
        verdicts: Any = await judge.evaluate(context)
        [verdict] = verdicts.values()
        verdict = verdict if isinstance(verdict, EvaluationReason) else EvaluationReason(verdict)
        return replace(verdict, reason=f"{verdict.reason or ''} It said {said!r}".strip())


@dataclass(repr=False)
class CallsAsRecorded(OfTurn):
    recorded: list[Call]
    likeness: Likeness

    async def check(self, answer: Answer, ctx: Context) -> EvaluationReason:
        def is_recorded(call: Call, old: Call) -> bool:
            return call.tool == old.tool and self.likeness.same(old.arguments, call.arguments)

        left = list(answer.calls)
        for old in self.recorded:
            if found := next((call for call in left if is_recorded(call, old)), None):
                left.remove(found)
        same = not left and len(answer.calls) == len(self.recorded)
        made, wanted = _listed(answer.calls), _listed(self.recorded)
        return EvaluationReason(same, f"it called {made}, and the recording {wanted}")


def finishes(ctx: Context) -> EvaluatorOutput:
    """It only ever fails: an answer is no pass by itself."""
    return {
        f"turn {number} ends": EvaluationReason(False, answer.error)
        for number, answer in enumerate(ctx.output.answers, 1)
        if answer.error
    }


def asserts_something(ctx: Context) -> EvaluationReason:
    return EvaluationReason(False, "it has no `expect` and no recording. Give it one of them")


def for_case(case: Case, judge: Model) -> tuple[Basis, list[Any]]:
    prompts = [_prompt(turn) for turn in case.turns]
    turns, likeness = [*enumerate(case.turns)], Likeness(case.mask)
    held = [step.tool for turn in case.turns for step in tool_steps(turn.steps)]
    if found := [it for n, turn in turns for it in _expected(n, turn, prompts, judge, held)]:
        return "expectations", found
    if found := [it for n, turn in turns for it in _as_recorded(n, turn, prompts, judge, likeness)]:
        return "recording", found
    return "nothing", [asserts_something]


def _expected(
    n: int, turn: CaseTurn, prompts: Sequence[str], judge: Model, held: Sequence[str]
) -> Iterator[OfTurn]:
    expect = turn.expect or Expectations()
    for wanted, verb, calls in ((True, "", expect.calls), (False, "never ", expect.never_calls)):
        for call in calls:
            arguments = f" with {shown(call.arguments)}" if call.arguments else ""
            yield Calls(n, f"{verb}calls {call.tool}{arguments}", call, wanted, held)
    for text in expect.contains:
        yield Says(n, f"contains {text!r}", text, True)
    for text in expect.never_contains:
        yield Says(n, f"never contains {text!r}", text, False)
    if expect.output not in (None, {}):
        yield Gives(n, f"gives {shown(expect.output)}", expect.output)
    for rubric in expect.rubric:
        yield Meets(n, f"meets {rubric!r}", rubric, prompts, judge)


def _as_recorded(
    n: int, turn: CaseTurn, prompts: Sequence[str], judge: Model, likeness: Likeness
) -> Iterator[OfTurn]:
    replies = model_steps(turn.steps)
    if replies:
        calls = [Call(tool=call.tool, arguments=call.arguments) for call in turn.calls]
        yield CallsAsRecorded(n, "calls as recorded", calls, likeness)
    last = "".join(reply.says for reply in replies[-1:] if not reply.calls)
    if said := last if turn.output is None else shown(turn.output):
        yield Meets(n, "answers as recorded", SAME_MEANING, prompts, judge, said)


def _prompt(turn: CaseTurn) -> str:
    fields = {"input", "approvals", "client_results", "instructions"}
    more = turn.model_dump(mode="json", include=fields, exclude_defaults=True)
    files = [f"[attached {file.name}] {file.text or ''}" for file in turn.files]
    return "\n".join(filter(None, [turn.prompt, *files, shown(more) if more else ""]))


def holds(given: Any, wanted: Any) -> bool:
    """An object may have more fields than are wanted, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            name in given and holds(given[name], value) for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        fits = isinstance(given, list) and len(given) == len(wanted)
        return fits and all(map(holds, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def whole(answer: Answer) -> str:
    return answer.text if answer.output is None else shown(answer.output)


def _listed(calls: Sequence[Call]) -> str:
    return ", ".join(map(str, calls)) or "no tool"
