"""Moves the pins to the newest releases in a copy of the repository, and tests it there."""

import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import typer
import uv

from agent_server import template
from agent_server.errors import CommandError

PIN = re.compile(r"^(?P<name>[\w.-]+)(?P<extras>\[.*\])?~=(?P<version>[\w.]+)", re.MULTILINE)
PROMISES = (
    *("recall", "state", "isolation", "order", "atomic", "bounded"),
    *("honest", "once", "private", "detached", "window", "quiet"),
)
SUITES = ("conformance", "adapters", "faithful", "alive", "providers")


def report(frameworks: list[str], only: str) -> None:
    template.check_choices({"framework": frameworks})
    root = template.checkout()
    if not find_spec("pytest"):
        raise CommandError("This runs the tests, which need their packages. First: uv sync")
    broken = [framework for framework in frameworks if not _holds(root, framework, only)]
    if broken:
        raise CommandError(f"Keep the pins until the adapter is fixed: {', '.join(broken)}.")


def _holds(root: Path, framework: str, only: str) -> bool:
    typer.secho(framework, bold=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch)
        template.copy_working_tree(root, copy, "tests", "pyproject.toml")
        try:
            _raise_pins(copy / "template" / "_starters" / framework)
            results = _run_tests(copy, framework, only)
        except CommandError as error:
            typer.secho(f"  not tested: {error}", fg="red")
            return False
    for topic, outcomes in results.items():
        failures = [outcome for outcome in outcomes if outcome]
        verdict = f"{'BROKEN' if failures else 'holds':7}{len(outcomes) - len(failures)}"
        typer.secho(f"  {topic:18}{verdict}/{len(outcomes)}", fg="red" if failures else "green")
        for failure in failures:
            typer.echo(f"    {failure}")
    return not any(map(any, results.values()))


def _raise_pins(starter: Path) -> None:
    files = {path: path.read_text("utf-8") for path in sorted(starter.glob("packages*.txt"))}
    pinned = {pin["name"]: pin["version"] for text in files.values() for pin in PIN.finditer(text)}
    # Without their dependencies, so that a conflict is a failure and not an older release.
    done = subprocess.run(
        [uv.find_uv_bin(), "pip", "compile", "-", "--no-deps", "--python", sys.executable],
        input="\n".join(f"{name}>={version}" for name, version in pinned.items()),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CommandError(done.stderr.strip())
    found = dict(re.findall(r"^([\w-]+)==(\S+)", done.stdout, re.MULTILINE))
    newest = {name: found[re.sub(r"[_.]", "-", name.lower())] for name in pinned}
    for name, version in pinned.items():
        typer.echo(f"  {name}: pinned {version}, newest {newest[name]}")
    for path, text in files.items():
        raised = PIN.sub(lambda pin: f"{pin[1]}{pin['extras'] or ''}=={newest[pin[1]]}", text)
        path.write_text(raised, "utf-8")


def _run_tests(copy: Path, framework: str, only: str) -> dict[str, list[str]]:
    """For each promise, or group of other tests: what each test said, which is "" if it passed."""
    named = f"({framework} or {framework.replace('-', '_')})"
    chosen = f"{framework}-memory or ({named} and not conformance)"
    command = [sys.executable, "-m", "pytest", *(f"tests/{name}" for name in SUITES), "-q"]
    command += ["--junitxml=results.xml", "-k", f"({chosen}) and ({only})" if only else chosen]
    environment = os.environ | {"CI": "true"}  # nothing may be skipped for want of a program
    done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not (copy / "results.xml").exists():
        raise CommandError(f"pytest ran no tests:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    results: dict[str, list[str]] = {}
    for case in ElementTree.parse(copy / "results.xml").iter("testcase"):
        if case.find("skipped") is not None:
            continue
        name, place = case.get("name", ""), case.get("classname", "").removeprefix("tests.")
        suite, _, module = place.partition(".test_")
        word = re.split(r"[_\[]", name)[1]
        problems = [*case.findall("failure"), *case.findall("error")]
        said = "".join(problem.get("message", "") for problem in problems).partition("\n")[0]
        topic = (
            word
            if word in PROMISES
            else module.replace("_", " ")
            if suite == "conformance"
            else suite
        )
        results.setdefault(topic, []).append(f"{name}: {said[:160]}" if problems else "")
    return dict(sorted(results.items(), key=lambda item: item[0] not in PROMISES))
