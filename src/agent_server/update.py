"""`copier update`, with a preview, a list of conflicts and messages that name the remedy."""

import sys
import tempfile
from pathlib import Path

import copier
import typer

from agent_server import dependencies, owned, template
from agent_server.diffs import print_diff
from agent_server.errors import CommandError
from agent_server.git import GitError, git
from agent_server.new import committed_head
from agent_server.template import ANSWERS_FILE, Answers

NEW_STARTERS = """\
- {package}/agent.py, {package}/tools.py and {package}/model.py become the starter files of {new}. Where you
  edited them you get conflicts, and your versions stay in git. Port your agent by hand."""
OLD_SESSIONS = """\
- Stored sessions stay readable, but a new turn on one is refused with session_incompatible.
  AGENT_ON_UNREADABLE_STATE=recover continues them from their text, without their tool state."""
RESOLVE = """\
Resolve the <<<<<<< marks in each, then commit. Or, to undo the update, in the project's folder:
  git checkout HEAD -- . && git clean -fd"""


def update(project: Path, changes: Answers, *, ref: str | None, preview: bool, yes: bool) -> None:
    before = template.read_answers(project)
    if not template.has_server(project):
        raise CommandError(f"{project} is another template's. To serve its agent: agent-server add")
    _check_committed(project)
    ref = _check_source(before, ref)
    unsaved = owned.unsaved(project, before)
    _confirm(before, changes, ask=not (yes or preview))
    merged = owned.to_merge(before, changes)
    if left := [path for path in merged if path in unsaved]:
        typer.echo(f"Left as they are, since git could not give them back: {', '.join(left)}")
    data = changes | {"merge": ",".join(merged)}
    if preview:
        conflicts = _preview(project, data, ref, unsaved)
    else:
        conflicts = _apply(project, data, ref, unsaved)
        _summarise(project, before)
    if conflicts:
        listed = "".join(f"\n  {path}" for path in conflicts)
        raise CommandError(
            f"These files would have conflicts:{listed}"
            if preview
            else f"These files have conflicts:{listed}\n{RESOLVE}"
        )


def _check_committed(project: Path) -> None:
    try:
        changed = git(project, "status", "--porcelain", "--", ".")
    except GitError as error:
        raise CommandError(
            f"An update is a merge, so the project must be in git ({error}). In its folder, run:\n"
            '  git init && git add . && git commit -m "Start"'
        ) from None
    if changed:
        raise CommandError(f"Commit these changes first, or `git stash -u` them:\n{changed}")


def _check_source(answers: Answers, ref: str | None) -> str | None:
    """Returns the revision to update to. Given none, Copier would take the newest tag."""
    source, commit = str(answers.get("_src_path", "")), str(answers.get("_commit", ""))
    if not commit:
        raise CommandError(
            f"{ANSWERS_FILE} has no _commit, as the project was not made from a git clone. Set "
            "_src_path to a clone and _commit to the commit nearest your version, and commit that."
        )
    if "://" in source or source.startswith(("git@", "gh:", "gl:")):
        return ref or "HEAD"
    folder = Path(source).expanduser()
    if not ((folder / "copier.yml").is_file() and (folder / ".git").exists()):
        raise _moved(source)
    return ref or committed_head(folder)


def _moved(source: str, detail: str = "") -> CommandError:
    return CommandError(
        f"{detail}The template cannot be read at {source}. If it has moved, set _src_path in "
        f"{ANSWERS_FILE} to its absolute path or git URL, and commit that."
    )


def _confirm(before: Answers, changes: Answers, *, ask: bool) -> None:
    changed = {name for name, value in changes.items() if value != before.get(name)}
    if "provider" in changed and "model" not in changes:
        raise CommandError(
            f"The model would stay {before.get('model')}. Name one of {changes['provider']}'s "
            "with --model."
        )
    if "store" in changed:
        typer.echo("Stored sessions stay in the old store: the new one starts empty.")
    if "framework" in changed:
        template.check_choices({"framework": changes["framework"]})
        names = {"old": before["framework"], "new": changes["framework"]}
        typer.echo(f"Changing the framework from {names['old']} to {names['new']}:")
        if not before.get("agent"):
            typer.echo(NEW_STARTERS.format(package=before.get("package", "app"), **names))
        typer.echo(OLD_SESSIONS)
        if ask and not (sys.stdin.isatty() and typer.confirm("Go on?")):
            raise CommandError("Nothing was changed. To go on without being asked, add --yes.")


def _apply(project: Path, data: Answers, ref: str | None, spared: list[str]) -> list[str]:
    """Returns the files with conflicts."""
    exclude = list(map(owned.as_pattern, spared))
    with template.copier_errors():
        try:
            copier.run_update(
                project,
                data,
                answers_file=template.answers_file(project),
                vcs_ref=ref,
                exclude=exclude,
                defaults=True,
                overwrite=True,
                quiet=True,
            )
        except OSError as error:  # a failed git command is one, with its `argv` and `stderr`
            if {"ls-remote", "clone", "remote"} & set(getattr(error, "argv", ())):
                source = template.read_answers(project)["_src_path"]
                raise _moved(source, getattr(error, "stderr", "")) from None
            raise
        except ValueError as error:
            if "Unknown revision" not in str(error):
                raise
            raise CommandError(
                f"{error}. Both --ref and _commit in {ANSWERS_FILE} must be in the template's "
                "history. If _commit is lost, set it to the nearest commit, and commit that."
            ) from None
    answers = template.read_answers(project)
    if answers.get("agent") and "pyproject.toml" not in spared and dependencies.are_marked(project):
        dependencies.write(project, dependencies.wanted(project / answers["package"]), {})
    return git(project, "diff", "--name-only", "--relative", "--diff-filter=U").splitlines()


def _preview(project: Path, data: Answers, ref: str | None, spared: list[str]) -> list[str]:
    """Update a clone, and show what happened to it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        top = git(project, "rev-parse", "--show-toplevel")
        git(Path(scratch), "clone", "--quiet", "--shared", top, ".")
        clone = Path(scratch, git(project, "rev-parse", "--show-prefix"))
        conflicts = _apply(clone, data, ref, spared)
        git(clone, "add", "--all")
        diff = git(clone, "diff", "--cached", "--relative", "--no-color", "--no-ext-diff")
    print_diff(diff or "Already up to date.")
    return conflicts


def _summarise(project: Path, before: Answers) -> None:
    if not (changed := git(project, "status", "--short", "--", ".")):
        typer.echo("Already up to date.")
        return
    typer.echo(changed)
    # Copier silently gives the default in place of a choice that the template no longer offers.
    for name, value in template.read_answers(project).items():
        if not name.startswith("_") and value != before.get(name):
            typer.echo(f"{name}: {before.get(name, 'unset')} -> {value or 'none'}")
    tests = f"--with pytest pytest {before['package']}/tests" if before.get("agent") else "pytest"
    typer.echo(
        "Updated. Take the steps in the template's CHANGELOG.md, review with `git diff`, "
        f"run `uv run {tests}`, then commit."
    )
