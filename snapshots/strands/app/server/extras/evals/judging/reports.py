"""The verdicts, for a person and for CI."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Literal
from xml.etree import ElementTree

from pydantic import BaseModel, computed_field
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from .outcomes import Basis, Outcome

Status = Literal["passed", "failed", "error"]
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
"""XML cannot hold these, and a terminal would obey them."""
LONGEST_LINE = 600


class Check(BaseModel):
    name: str
    passed: bool
    reason: str | None = None


class Run(BaseModel):
    checks: list[Check]
    errors: list[str]
    """Why the provider or the judge gave no answer."""
    outcome: Outcome

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        return (
            "failed" if self.wrong() else "passed" if self.checks and not self.errors else "error"
        )

    def wrong(self) -> list[str]:
        return [f"{check.name}: {check.reason}" for check in self.checks if not check.passed]

    def unheld(self) -> list[str]:
        return [
            f"turn {number} called {call}, which the case does not hold"
            for number, answer in enumerate(self.outcome.answers, 1)
            for call in answer.unheld
        ]


class CaseResult(BaseModel):
    name: str
    judged_by: Basis
    runs: list[Run]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float | None:
        """Of the runs that got a verdict."""
        verdicts = [run.status == "passed" for run in self.runs if run.status != "error"]
        return fmean(verdicts) if verdicts else None


class Side(BaseModel):
    revision: str
    cases: list[CaseResult]

    def runs(self) -> list[Run]:
        return [run for case in self.cases for run in case.runs]


class Report(BaseModel):
    current: Side
    against: Side | None = None
    judge_tokens: int = 0

    def exit_code(self) -> int:
        found = {run.status for run in self.current.runs()}
        return 1 if "failed" in found else 3 if "error" in found else 0


def show(report: Report) -> None:
    sides = [side for side in (report.against, report.current) if side]
    console = Console(markup=False, highlight=False, emoji=False)
    for side in sides:
        for case in side.cases:
            if lines := _remarks(case):
                console.print(f"{case.name} ({side.revision})", style="bold", soft_wrap=True)
                console.print(*lines, "", sep="\n", soft_wrap=True)
    titles = ["case", *(side.revision for side in sides)]
    table = Table(*(Column(Text(title), overflow="fold") for title in titles), show_lines=True)
    for cases in zip(*(side.cases for side in sides), strict=True):
        table.add_row(Text(cases[0].name), *(_cell(case.runs) for case in cases))
    table.add_row("all", *(_cell(side.runs()) for side in sides), style="bold")
    console.print(table)
    console.print("Tokens, cost and time are a run's mean.", soft_wrap=True)
    if report.judge_tokens:
        console.print(f"The judge used {report.judge_tokens:,} tokens more.")


def _remarks(case: CaseResult) -> list[str]:
    found: Counter[str] = Counter()
    for run in case.runs:
        kinds = {"FAILED": run.wrong(), "ERROR": run.errors, "NOT RUN": run.unheld()}
        found.update(f"{kind} {line}" for kind, lines in kinds.items() for line in lines)
    lines = [line[:LONGEST_LINE] + (f" ({n} times)" if n > 1 else "") for line, n in found.items()]
    return [f"  {_printable(line)}" for line in [*_basis(case), *lines]]


def _basis(case: CaseResult) -> list[str]:
    said = "It has no expectations, so it was compared with its recording."
    return [said] if case.judged_by == "recording" else []


def _cell(runs: Sequence[Run]) -> Text:
    count = Counter(run.status for run in runs)
    parts = []
    if judged := count["passed"] + count["failed"]:
        parts.append(f"{count['passed']}/{judged} passed ({count['passed'] / judged:.0%})")
    if count["error"]:
        parts.append(f"{count['error']} without a verdict")
    colour = "red" if count["failed"] else "yellow" if count["error"] else "green"
    cell = Text.assemble((", ".join(parts), colour))
    # A run that the provider cut short would look cheap.
    if whole := [run.outcome for run in runs if not run.outcome.provider_failure]:
        costs = [each.cost_usd for each in whole if each.cost_usd is not None]
        cost = f"${fmean(costs):.5f}" if len(costs) == len(whole) else "no price"
        tokens = fmean(each.input_tokens + each.output_tokens for each in whole)
        cell.append(f"\n{tokens:,.0f} tokens, {cost}, {fmean(o.seconds for o in whole):.1f} s")
    return cell


def junit(side: Side) -> bytes:
    count = Counter(run.status for run in side.runs())
    totals = {"tests": count.total(), "failures": count["failed"], "errors": count["error"]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="agent eval")
    suite.attrib.update({name: str(number) for name, number in totals.items()})
    for case in side.cases:
        for number, run in enumerate(case.runs, 1):
            name = _printable(case.name if len(case.runs) == 1 else f"{case.name} [{number}]")
            seconds = f"{run.outcome.seconds:.3f}"
            test = ElementTree.SubElement(
                suite, "testcase", classname="cases", name=name, time=seconds
            )
            if run.status != "passed":
                tag = "failure" if run.status == "failed" else "error"
                text = _printable("\n".join([*run.wrong(), *run.errors]))
                ElementTree.SubElement(test, tag, message=text.partition("\n")[0]).text = text
            if notes := [*_basis(case), *run.unheld()]:
                ElementTree.SubElement(test, "system-out").text = _printable("\n".join(notes))
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return written


def _printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text)
