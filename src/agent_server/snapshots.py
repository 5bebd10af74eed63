"""Rendered projects kept in git, so that a review shows what owners will receive.

Each distinct file is kept once, in the folder of the first variant that has it, and
`<variant>.txt` lists where all of a variant's files are. So a fix shows once in a diff.
"""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import copier
import typer

from agent_server import template
from agent_server.diffs import print_diff, unified
from agent_server.errors import CommandError
from agent_server.template import Answers

Files = dict[str, bytes]
ACCEPT = "If the changes are intended, accept them with: scripts/agent-server snapshots --accept"
FIXED: Answers = {"project_name": "My Agent", "_origin": {"_src_path": "copier-agent-server"}}
"""In place of the folder's name and the template's path, which vary between machines."""


def _variant(provider: str, store: str, protocols: str, extras: str) -> Answers:
    lists: Answers = {"protocols": protocols.split(), "extras": extras.split()}
    return {"provider": provider, "store": store, **lists}


PER_FRAMEWORK = {
    "strands": _variant("bedrock", "agentcore", "ag-ui", "console evals jwt memory"),
    "openai-agents": _variant("openai", "redis", "responses", "jobs mcp memory summaries"),
    "adk": _variant("gemini", "sqlite", "chat-completions", "chat-page documents jobs memory"),
    "langgraph": _variant("anthropic", "postgres", "ag-ui responses", "jobs memory telemetry"),
    "autogen": _variant("openai", "memory", "", "evals memory"),
    "maf": _variant(
        "azure-openai", "sqlite", "a2a", "chat-page console jobs jwt mcp memory telemetry"
    ),
}
VARIANTS: dict[str, Answers] = {
    "default": {},
    **{name: {"framework": name, **answers} for name, answers in PER_FRAMEWORK.items()},
    "added": {"agent": "helpdesk.support:agent billing=helpdesk.billing:build"},
}
"""Between them they have every value of every answer."""


def read_files(folder: Path) -> Files:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(part.endswith(("__pycache__", "_cache", ".DS_Store")) for part in path.parts)
    }


def layout(projects: dict[str, Path]) -> Files:
    """What snapshots/ should hold for these rendered variants."""
    files: Files = {}
    kept: dict[tuple[str, bytes], str] = {}
    for variant, project in projects.items():
        listing = ""
        for path, content in sorted(read_files(project).items()):
            place = kept.setdefault((path, content), f"{variant}/{path}")
            files[place] = content
            listing += f"{place}\n"
        files[f"{variant}.txt"] = listing.encode()
    return files


def differences(stored: Files, rendered: Files) -> dict[str, str]:
    """A diff for each file that is changed, new or stale."""
    return {
        path: unified(f"snapshots/{path}", stored.get(path), rendered.get(path))
        for path in sorted(stored.keys() | rendered.keys())
        if stored.get(path) != rendered.get(path)
    }


def review(*, accept: bool, diff: bool) -> None:
    root = template.checkout()
    folder = root / "snapshots"
    stored, rendered = read_files(folder), _render(root)
    found = differences(stored, rendered)
    if found and diff and not accept:
        print_diff("".join(found.values()))
    counts: dict[str, Counter[str]] = {variant: Counter() for variant in VARIANTS}
    for path in found:
        kind = "new" if path not in stored else "changed" if path in rendered else "stale"
        counts.setdefault(path.partition("/")[0].removesuffix(".txt"), Counter())[kind] += 1
    for variant, count in counts.items():
        summary = ", ".join(f"{number} {kind}" for kind, number in sorted(count.items()))
        typer.secho(f"{variant:15} {summary or 'same'}", fg="yellow" if count else "green")
    if found and not accept:
        raise CommandError(ACCEPT)
    if found:
        shutil.rmtree(folder, ignore_errors=True)
        for path, content in rendered.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        typer.echo("Accepted. Commit snapshots/ with your change.")


def _render(root: Path) -> Files:
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as output:
        template.copy_working_tree(root, Path(source))
        for variant, answers in VARIANTS.items():
            copier.run_copy(
                source,
                Path(output, variant),
                FIXED | answers,
                settings=copier.Settings(),  # not the user's own default answers
                defaults=True,
                quiet=True,
            )
        return layout({variant: Path(output, variant) for variant in VARIANTS})
