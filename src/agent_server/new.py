"""Creates a project, and starts it."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import copier
import typer
import uv

from agent_server import template
from agent_server.errors import CommandError
from agent_server.git import GitError, commit, git
from agent_server.template import Answers


def create(destination: Path, answers: Answers, *, defaults: bool) -> None:
    template.check_choices(answers)
    with template.copier_errors():
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise CommandError(
                f"{destination} is not an empty folder, and was left alone. Choose another. "
                "`agent-server add` puts the server into a repository that has an agent, and "
                "`agent-server update` brings a project up to date."
            )
        git(Path.cwd(), "--version")  # if it is missing, say so before anything is written
    render(destination, answers, defaults=defaults)
    git(destination, "init", "--quiet")
    try:
        commit(destination, "Create the project from copier-agent-server")
    except GitError as error:
        raise CommandError(f"The project is ready, but commit it yourself. {error}") from None
    typer.echo(f"Created {destination}, a git repository with a first commit.")
    if "_commit" not in template.read_answers(destination):
        typer.echo("It cannot be updated, as this template is not from a git clone.", err=True)


def render(
    destination: Path, answers: Answers, *, defaults: bool, answers_file: str | None = None
) -> Answers:
    """Returns all the answers, with those that copier.yml works out and does not record."""
    ref = None
    if template.FOLDER == template.BUNDLED:
        answers = answers | {"_origin": template.bundled_origin()}
    elif (template.FOLDER / ".git").exists():
        ref = committed_head(template.FOLDER)
    with template.copier_errors():
        done = copier.run_copy(
            str(template.FOLDER),
            destination,
            answers,
            answers_file=answers_file,
            vcs_ref=ref,
            defaults=defaults,
            quiet=True,
        )
    return dict(done.answers.combined)


def committed_head(checkout: Path) -> str:
    """Given plain HEAD, Copier records a throwaway commit of any edits, and updates then fail."""
    if git(checkout, "status", "--porcelain", "--", "copier.yml", "template"):
        typer.echo(f"Uncommitted edits to the template in {checkout} are left out.", err=True)
    return git(checkout, "rev-parse", "HEAD")


def print_next_steps(project: Path) -> None:
    answers = template.read_answers(project)
    run = f"{'uv' if shutil.which('uv') else quoted(uv.find_uv_bin())} run"
    typer.echo(
        f"\n  cd {quoted(str(project))}\n"
        f"  {run} agent serve --demo    # a scripted model, with no key\n"
        f"  {run} agent chat            # in a second terminal\n"
        f"  {run} pytest\n\n"
        f"Your agent is {answers['package']}/agent.py. For a real model, copy .env.example to .env "
        "and fill it in."
    )
    if answers["store"] not in ("memory", "sqlite"):
        typer.echo("Start your store and set AGENT_STORE_URL first: README.md says how.")


def serve(project: Path, *, demo: bool, port: int | None) -> None:
    """Install the project, and become its server."""
    program = uv.find_uv_bin()
    has_page = "chat-page" in template.read_answers(project)["extras"]
    os.chdir(project)
    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"):  # they name another project's
        os.environ.pop(name, None)
    typer.echo("\nInstalling its packages...")
    # With this Python, or uv might download another.
    if subprocess.run([program, "sync", "--quiet", "--python", sys.executable]).returncode:
        raise CommandError(f"uv could not install the packages. Run `uv sync` in {project}.")
    with suppress(GitError):  # uncommitted, it would block the first update
        commit(Path.cwd(), "Lock the dependencies", "uv.lock")
    command = [program, "run", "agent", "serve"]
    command += ["--demo"] if demo else []
    command += ["--port", str(port)] if port else []
    url = f"http://127.0.0.1:{port or os.environ.get('PORT') or 8080}"
    talk = f"open {url}" if has_page else f"run `agent chat --url {url}` as above"
    typer.secho(f"Starting the server. Once it is up, {talk} (Ctrl-C stops it).\n", bold=True)
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(program, command)


def quoted(text: str) -> str:
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)
