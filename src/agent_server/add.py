"""Puts the server into a repository that has its own agent, and says what is left to do."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import typer

from agent_server import dependencies, new, repository, template
from agent_server.errors import CommandError
from agent_server.template import ANSWERS_FILE, SECOND_ANSWERS_FILE, Answers

COMMAND = "agent"


def add(folder: Path, given: Answers) -> None:
    if not folder.is_dir():
        raise CommandError(f"{folder} is no folder. To start from nothing, use: agent-server new")
    if template.has_server(folder):
        raise CommandError(f"{folder} has the server already. Use: agent-server update")
    template.check_choices(given)
    answers = _completed(folder, given)
    answers_file = SECOND_ANSWERS_FILE if (folder / ANSWERS_FILE).exists() else ANSWERS_FILE
    with tempfile.TemporaryDirectory() as scratch:
        rendered, package = Path(scratch), answers["package"]
        answers = new.render(rendered, answers, defaults=True, answers_file=answers_file)
        _refuse_taken(folder, rendered, package)
        dependencies.refuse_clash(folder, rendered / package / "requirements.txt")
        # Last of all that can be refused, and first of what is written.
        steps = list(_wire_up(folder, rendered / package, answers))
        for name in (answers_file, "mcp.json"):
            if (rendered / name).exists():
                shutil.copy(rendered / name, folder)
        shutil.copytree(rendered / package, folder / package, dirs_exist_ok=True)
    _report(folder, package, answers_file, steps)


def _completed(folder: Path, given: Answers) -> Answers:
    modules = re.findall(r"([\w.]+):", given["agent"])
    packages = [repository.top_package(folder, module) for module in modules]
    beside = next(filter(None, packages), folder / "src" if (folder / "src").is_dir() else folder)
    name = repository.manifest(folder).get("project", {}).get("name") or folder.name
    answers = {"project_name": name, "package": beside / "serving"} | given
    package = folder / str(answers["package"]).replace("\\", "/")
    if package.is_relative_to(folder):
        answers["package"] = package.relative_to(folder).as_posix()
    if "framework" not in answers:
        if len(found := repository.frameworks(folder)) != 1:
            raise CommandError(
                f"Nothing was written. The dependencies in {folder} name "
                f"{' and '.join(found) or 'no framework that is served'}. Give --framework: "
                f"{', '.join(found or repository.FRAMEWORKS)}."
            )
        answers["framework"] = found[0]
    return answers


def _refuse_taken(folder: Path, rendered: Path, package: str) -> None:
    place = folder / package
    taken = [*place.iterdir()] if place.is_dir() else [place]
    # A module of the name of a folder on the way would be hidden by it, or hide it.
    for each in (place, *place.parents[: package.count("/")]):
        taken += [each.with_suffix(".py"), *([] if each.is_dir() else [each])]
    if clashes := sorted({path.relative_to(folder).as_posix() for path in taken if path.exists()}):
        raise CommandError(
            f"Nothing was written. --package {package} would clash with {', '.join(clashes[:8])}. "
            "Name a new folder."
        )
    if (rendered / "mcp.json").exists() and (folder / "mcp.json").exists():
        raise CommandError(
            "Nothing was written. The extra mcp would give the agent the tools in your mcp.json. "
            "Move that file away while you run this, and put it back if they are meant for it."
        )


def _wire_up(folder: Path, rendered: Path, answers: Answers) -> Iterator[str]:
    """Edit pyproject.toml as far as it allows. Gives the steps that are left, then how to run."""
    package, module, root = answers["package"], answers["module"], answers["import_root"]
    settings = repository.manifest(folder)
    project, tools = settings.get("project", {}), settings.get("tool", {})
    backend = settings.get("build-system", {}).get("build-backend", "")
    is_installed = tools.get("uv", {}).get("package", "build-system" in settings)
    path = f"PYTHONPATH={root} " if root != "." and not is_installed else ""
    requirements, runner = dependencies.wanted(rendered), "uv run "
    command = f"python -m {module}"
    # Python runs these before any command or module of the package, but not before its folder.
    if run_first := repository.run_first(folder, package, module):
        path, command = "", f"python {package}"
    if dependencies.are_listed(folder):
        is_free = COMMAND not in project.get("scripts", {}) and "scripts" not in project.get(
            "dynamic", ()
        )
        has_command = is_installed and is_free and not run_first
        scripts = {COMMAND: f"{module}.server.cli:cli"} if has_command else {}
        dependencies.write(folder, requirements, scripts)
        command = COMMAND if scripts else command
    elif "poetry" in tools:
        runner = "poetry run "
        yield "poetry add " + " ".join(map(new.quoted, requirements))
    elif project and not (folder / "requirements.txt").exists():
        yield f"uv add --requirements {package}/requirements.txt"
    else:
        runner = ""
        yield f"# Add this line to requirements.txt:  -r {package}/requirements.txt"
        yield "pip install -r requirements.txt"
    if backend.startswith("setuptools"):
        yield f'# For a wheel, add under [tool.setuptools.package-data]:  "{module}" = ["server/**/*"]'
    for linter in repository.linters(folder):
        yield f"# To keep {linter} out, add " + repository.LINTERS[linter].format(package=package)
    for file in run_first:
        yield f"# {file} would run before an `agent` command, and miss .env and --demo"
    yield f"{path}{runner}{command} serve --demo    # a scripted model, with no key"
    yield f"{path}{runner}{command} chat            # in a second terminal"
    yield f"{runner}{'--with pytest ' * (runner == 'uv run ')}pytest {package}/tests"


def _report(folder: Path, package: str, answers_file: str, steps: list[str]) -> None:
    files = [f"{package}/main.py", f"{package}/README.md", answers_file]
    files += (
        ["pyproject.toml"] if dependencies.are_marked(folder) else [f"{package}/requirements.txt"]
    )
    typer.echo(
        f"Added the server to {folder}, and committed nothing. These files deserve a look:\n\n"
        + "".join(f"  {file}\n" for file in files)
        + f"\nThe rest of {package}/ is generated, and marked so for code hosts. Next:\n\n"
        + "\n".join(f"  {step}" for step in (f"cd {new.quoted(str(folder))}", *steps))
    )
