"""Runs the benchmarks and prints their results."""

from collections.abc import Iterator
from typing import Annotated

import typer

from benchmarks import growth, latency, load, report
from benchmarks.contenders import Variables, model_process
from benchmarks.result import Result
from tests.harness import FRAMEWORKS, ROOT

PER_FRAMEWORK = {
    "turns": latency.turns,
    "start-up": latency.start_up,
    "long-session": growth.long_session,
    "many-sessions": growth.many_sessions,
    "throughput": load.throughput,
}
GROUPS = [*PER_FRAMEWORK, "killed-replica", "new"]


def measure(group: str, frameworks: list[str], model: Variables) -> Iterator[Result]:
    if group == "new":
        yield from latency.new_project()
    elif group == "killed-replica":
        for store in ("postgres", "redis"):
            yield from load.killed_replica(store, model)
    else:
        for framework in frameworks:
            yield from PER_FRAMEWORK[group](framework, model)


def main(
    groups: Annotated[list[str] | None, typer.Argument(help=", ".join(GROUPS))] = None,
    framework: Annotated[list[str] | None, typer.Option(help="Default: all six")] = None,
    publish: Annotated[bool, typer.Option(help="Update docs/benchmarks.md.")] = False,
) -> None:
    for given, known in ((groups, GROUPS), (framework, FRAMEWORKS)):
        if unknown := set(given or ()) - set(known):
            raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(known)}")
    if publish and framework:
        raise typer.BadParameter("--publish needs all six frameworks")
    results = []
    with model_process() as model:
        for group in groups or GROUPS:
            for result in measure(group, framework or FRAMEWORKS, model):
                verdict = "" if result.met else "  MISSED"
                typer.echo(
                    f"{result.measure}, {result.subject}: {result.value:.2f} ({result.detail}){verdict}"
                )
                results.append(result)
    if publish:
        report.publish(results, ROOT / "docs" / "benchmarks.md")


if __name__ == "__main__":
    typer.run(main)
