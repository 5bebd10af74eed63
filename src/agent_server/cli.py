"""The `agent-server` command. Each subcommand imports its own work, to start quickly."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from agent_server.errors import CommandError
from agent_server.template import Answers, choices

app = typer.Typer(
    help="Create agent servers from the template, and keep them up to date.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _answer(*flags: str, help: str = "") -> Any:
    values = ", ".join(choices().get(flags[0].removeprefix("--"), []))
    return typer.Option(*flags, help=f"{help} {values}".strip(), rich_help_panel="Answers")


SEVERAL = "'none', or with commas any of:"
ProjectName = Annotated[str | None, _answer("--project-name", "--name", help="Any text.")]
Package = Annotated[
    str | None, _answer("--package", help="The server's folder, such as src/helpdesk/serving.")
]
AGENT = _answer("--agent", help="module:attribute, or for each of several name=module:attribute.")
Framework = Annotated[str | None, _answer("--framework")]
Provider = Annotated[str | None, _answer("--provider")]
Model = Annotated[str | None, _answer("--model", help="On Azure, the deployment's name.")]
Store = Annotated[str | None, _answer("--store")]
Protocols = Annotated[list[str] | None, _answer("--protocols", "--protocol", help=SEVERAL)]
Extras = Annotated[list[str] | None, _answer("--extras", "--extra", help=SEVERAL)]


def _answers(context: typer.Context) -> Answers:
    """The answers that were given as flags."""
    given = context.params
    texts = ("project_name", "model", "package")
    answers = {name: given[name] for name in texts if given.get(name) is not None}
    if given.get("agent"):
        answers["agent"] = " ".join(given["agent"])
    for name in choices():
        if isinstance(given[name], str):
            answers[name] = given[name].strip().lower()
        elif given[name]:
            words = " ".join(given[name]).lower().replace(",", " ").split()
            answers[name] = [word for word in words if word != "none"]
    return answers


@app.command()
def new(
    context: typer.Context,
    destination: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    project_name: ProjectName = None,
    framework: Framework = None,
    provider: Provider = None,
    model: Model = None,
    store: Store = None,
    protocols: Protocols = None,
    extras: Extras = None,
    package: Package = None,
    defaults: Annotated[bool, typer.Option("--defaults", help="Ask no questions.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Install it and start it.")] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Like --serve, on a scripted model that needs no key.")
    ] = False,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="For --serve.")] = None,
) -> None:
    """Create a project in a new git repository."""
    from agent_server import new

    destination = destination.expanduser()
    new.create(destination, {"agent": "", "package": "app"} | _answers(context), defaults=defaults)
    new.print_next_steps(destination)
    if serve or demo:
        new.serve(destination, demo=demo, port=port)


@app.command()
def add(
    context: typer.Context,
    agent: Annotated[list[str], AGENT],
    repository: Annotated[Path, typer.Argument(help="The folder with its dependencies.")] = Path(),
    package: Package = None,
    project_name: ProjectName = None,
    framework: Framework = None,
    provider: Provider = None,
    model: Model = None,
    store: Store = None,
    protocols: Protocols = None,
    extras: Extras = None,
    defaults: Annotated[bool, typer.Option("--defaults", help="It never asks anyway.")] = False,
) -> None:
    """Put the server into a repository that has its own agent."""
    from agent_server.add import add

    add(repository.expanduser().resolve(), _answers(context))


@app.command()
def update(
    context: typer.Context,
    project: Annotated[Path, typer.Argument(help="The project's folder.")] = Path(),
    project_name: ProjectName = None,
    framework: Framework = None,
    provider: Provider = None,
    model: Model = None,
    store: Store = None,
    protocols: Protocols = None,
    extras: Extras = None,
    agent: Annotated[list[str] | None, AGENT] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Only print the diff.")] = False,
    ref: Annotated[str | None, typer.Option(help="A template commit. Default: the newest.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Change the framework unasked.")] = False,
) -> None:
    """Merge the template's changes, and any changed answers, into a project."""
    from agent_server.update import update

    update(project.expanduser().resolve(), _answers(context), ref=ref, preview=preview, yes=yes)


@app.command(rich_help_panel="For the template's maintainers")
def snapshots(
    accept: Annotated[bool, typer.Option("--accept", help="Rewrite snapshots/.")] = False,
    diff: Annotated[bool, typer.Option(help="Print the diff before the summary.")] = True,
) -> None:
    """Compare what the working tree renders with snapshots/."""
    from agent_server.snapshots import review

    review(accept=accept, diff=diff)


@app.command(rich_help_panel="For the template's maintainers")
def drift(
    frameworks: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    only: Annotated[str, typer.Option("-k", help="Run only these tests, as in pytest.")] = "",
) -> None:
    """Report which promises hold on each framework's lowest allowed version and its newest."""
    from agent_server.drift import report

    report(frameworks or choices()["framework"], only)


def cli() -> None:
    try:
        app(prog_name="agent-server")
    except CommandError as error:
        typer.secho(str(error), fg="red", err=True)
        sys.exit(1)
