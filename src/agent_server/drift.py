"""Tests each framework's lowest allowed versions and its newest, in copies of the repository."""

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
from agent_server.git import git

RANGE = re.compile(
    r"^(?P<name>[\w-]+)(?P<extras>\[.*\]|)>=(?P<floor>[\w.]+)(,<(?P<cap>[\w.]+))?", re.MULTILINE
)
REMEDIES = {
    "lowest": "Mend the server, or raise the lower bounds.",
    "newest": "Keep the upper bounds until the adapter is mended.",
}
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
    problems = []
    for end, remedy in REMEDIES.items():
        if broken := [name for name in frameworks if not _holds(root, name, end, only)]:
            problems.append(f"Broken on the {end} versions: {', '.join(broken)}. {remedy}")
    if problems:
        raise CommandError("\n".join(problems))


def _holds(root: Path, framework: str, end: str, only: str) -> bool:
    typer.secho(f"{framework}, {end} versions", bold=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch)
        git(root, "clone", "--shared", "--no-checkout", ".", scratch)  # tests read old releases
        template.copy_working_tree(root, copy, "tests", "pyproject.toml")
        lists = sorted(copy.glob(f"template/_starters/{framework}/packages*.txt"))
        try:
            if end == "lowest":
                _pin_lowest(lists, copy / "template/_parts/packages/server.txt")
            else:
                _pin_newest(lists)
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


def _pin_lowest(lists: list[Path], server: Path) -> None:
    """The framework's lower bounds exactly, and the lowest of the server's that go with them."""
    _pin(lists, {each["name"]: each["floor"] for each in _ranges(lists)})
    wanted = "".join(path.read_text("utf-8") for path in [*lists, server])
    _pin([server], _resolve(wanted, "--resolution=lowest-direct"))


def _pin_newest(lists: list[Path]) -> None:
    """A cap at a minor version only marks what is untested. One at a major version stays."""
    names = [each["name"] for each in _ranges(lists) if "." in (each["cap"] or "")]
    # Without their dependencies, so that a conflict is a failure and not an older release.
    _pin(lists, _resolve("\n".join(names), "--no-deps"))


def _ranges(lists: list[Path]) -> list[re.Match[str]]:
    return [each for path in lists for each in RANGE.finditer(path.read_text("utf-8"))]


def _resolve(requirements: str, option: str) -> dict[str, str]:
    command = [uv.find_uv_bin(), "pip", "compile", "-", option, "--python", sys.executable]
    done = subprocess.run(command, input=requirements, capture_output=True, text=True)
    if done.returncode:
        raise CommandError(done.stderr.strip())
    return dict(re.findall(r"^([\w-]+)==(\S+)", done.stdout, re.MULTILINE))


def _pin(lists: list[Path], versions: dict[str, str]) -> None:
    pins = {
        each[0]: f"{each['name']}{each['extras']}=={version}"
        for each in _ranges(lists)
        if (version := versions.get(each["name"]))
    }
    for allowed, pin in pins.items():
        typer.echo(f"  {pin:42} listed as {allowed}")
    for path in lists:
        pinned = RANGE.sub(lambda each: pins.get(each[0], each[0]), path.read_text("utf-8"))
        path.write_text(pinned, "utf-8")


def _run_tests(copy: Path, framework: str, only: str) -> dict[str, list[str]]:
    """For each promise, or group of other tests: what each test said, which is "" if it passed."""
    named = f"({framework} or {framework.replace('-', '_')})"
    chosen = f"{framework}-memory or ({named} and not conformance)"
    command = [sys.executable, "-m", "pytest", *(f"tests/{name}" for name in SUITES), "-q"]
    command += ["--junitxml=results.xml", "-k", f"({chosen}) and ({only})" if only else chosen]
    command += ["--all-pairs"]  # each provider's packages have a range of their own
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
