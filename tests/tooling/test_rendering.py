"""What must hold for every rendered project, checked without installing any."""

import ast
import functools
import itertools
import re
import shutil
import tomllib
from importlib.util import resolve_name

import pytest
from packaging.requirements import Requirement

from agent_server.snapshots import read_files
from agent_server.template import choices
from tests.harness import FRAMEWORKS, ROOT, Fail, Project, Server, render
from tests.harness.checks import lint_problems, type_problems
from tests.harness.projects import environment_with, run_copier, scratch_folder, template_copy
from tests.tooling import programs
from tests.tooling.repositories import run

CHOSEN_MODULES = ("*/adapter.py", "*/store.py", "protocols/*/routes.py", "*/feature.py")
ON_LINUX = re.compile(r'if sys.platform == "linux":\n.*')
NOT_ON_WINDOWS = re.compile(
    r"\b(import|from) (fcntl|pwd|grp|resource|termios|tty|pty|uvloop)\b"
    r"|\bos\.(fork|killpg|setsid|get[eu]+id|uname|f?chown|O_NONBLOCK)\b"
    r"|\bsignal\.(SIGKILL|SIGHUP|SIGUSR\d|SIGALRM|SIGPIPE|alarm)\b"
    r"|add_signal_handler|AF_UNIX|[\"']/tmp\b|\.(read_text\(\)|write_text\([^,]*\)$)"
)


def subsets(values):
    sizes = range(len(values) + 1)
    return [list(subset) for size in sizes for subset in itertools.combinations(values, size)]


@functools.cache
def varying_part():
    """The template less the files that are copied as they are, but for those chosen by name."""
    folder = shutil.copytree(template_copy(), scratch_folder() / "template")
    for path in [
        *folder.glob("template/{{ package }}/**/*"),
        *folder.glob("template/{{ tests }}/**/*"),
    ]:
        if path.is_file() and path.suffix != ".jinja" and not any(map(path.match, CHOSEN_MODULES)):
            path.unlink()
    return folder


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_combination_renders_and_compiles(framework):
    values = choices()
    providers = [p for p in values["provider"] if (framework, p) != ("autogen", "gemini")]
    # Each framework gets every set of protocols, and together they give each set every store.
    stores = itertools.islice(itertools.cycle(values["store"]), FRAMEWORKS.index(framework), None)
    combinations = zip(stores, subsets(values["protocols"]), strict=False)
    rest = zip(itertools.cycle(providers), itertools.cycle(subsets(values["extras"])))
    for (store, protocols), (provider, extras) in zip(combinations, rest, strict=False):
        if store in ("memory", "agentcore"):  # which processes do not share
            extras = [name for name in extras if name != "jobs"]
        answers = {"framework": framework, "store": store, "protocols": protocols}
        answers |= {"provider": provider, "extras": extras}
        project = scratch_folder()
        run_copier(varying_part(), project, answers)

        files = read_files(project)
        for path, content in files.items():
            if path.endswith(".py"):
                compile(content, f"{path} of {answers}", "exec")
        metadata = tomllib.loads(files["pyproject.toml"].decode())["project"]
        assert all(map(Requirement, metadata["dependencies"]))
        # Without the console, `evals` has only commands.
        features = [name for name in extras if name != "evals" or "console" in extras]
        assert_holds_only_what_it_imports(files, 2 + len(protocols) + len(features))


def assert_holds_only_what_it_imports(files, count):
    pattern = r"app/server/(adapters|stores|protocols|extras)/\w+/"
    held = {path for path in files if re.match(pattern, path)}
    modules = imports_of("app/server/project.py", files)
    imported = {f"{module.replace('.', '/')}.py" for module in modules}
    imported |= {path.replace("/search.py", "/store.py") for path in imported}  # which it extends
    held -= {"app/server/stores/memory/store.py"} - imported  # the project's tests run on it
    assert held <= imported
    assert len(held) == count


@pytest.mark.parametrize("protocol", choices()["protocols"])
def test_a_protocol_alone_has_all_the_shared_files_that_it_imports(protocol):
    files = read_files(render(protocols=(protocol,)).path)
    modules = {re.sub(r"(/__init__)?\.py$", "", path).replace("/", ".") for path in files}
    for path in (path for path in files if path.endswith(".py")):
        wanted = {name for name in imports_of(path, files) if name.startswith("app.")}
        assert set(filter(is_module, wanted)) <= modules, path


def test_the_default_project_imports_each_of_its_servers_modules():
    files = read_files(render().path)
    imported = {name for path in files if path.endswith(".py") for name in imports_of(path, files)}
    held = {p[:-3].replace("/", ".") for p in files if re.fullmatch(r"app/server/.*[^_]\.py", p)}

    by_name = {"app.server.web.connections", "app.server.adapters.strands.early"}
    assert held - imported == by_name


def imports_of(path, files):
    """The modules that a file imports from, and its names as if they were modules too."""
    package = path.rpartition("/")[0].replace("/", ".")
    for node in ast.walk(ast.parse(files[path])):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def test_the_server_runs_under_another_packages_name(model):
    project = Project(scratch_folder(), "strands", "openai", "sqlite")
    run_copier(template_copy(), project.path, {"package": "src/helpdesk/serving"})
    assert lint_problems(project) == type_problems(project) == ""
    run(environment_with(*project.requirements, "pytest"), "-m", "pytest", cwd=project.path)
    command = "from helpdesk.serving.server.cli import cli\ncli()\n"
    (project.path / "app.py").write_text(f"import sys\nsys.path.append('src')\n{command}")
    server = Server(project, **model.environment)
    try:
        assert server.ask(model.script("Hello."), "s")["result"] == "Hello."
        assert server.post(model.script(Fail()), "s").status_code == 502
        assert "the agent failed: the model provider answered HTTP 400" in server.log
        assert "session='s' turn=1 outcome=completed" in server.log
    finally:
        server.kill()
    assert "\ts\t1\t" in project.run("sessions", "list").stdout


def test_no_server_file_names_the_package():
    for path in (template_copy() / "template/{{ package }}").glob("*/**/*.py"):
        tree = ast.parse(path.read_text())
        modules = [
            n.module for n in ast.walk(tree) if isinstance(n, ast.ImportFrom) and not n.level
        ]
        texts = [n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)]
        named = [
            t for t in (*modules, *texts) if re.match(r"app\.(server|demo|main|model)", str(t))
        ]
        assert not named, path


def is_module(name):
    path = template_copy() / "template" / name.replace(".", "/").replace("app", "{{ package }}", 1)
    return path.is_dir() or path.with_suffix(".py").exists()


def test_file_names_suit_windows():
    paths = read_files(template_copy()).keys()

    assert len({path.lower() for path in paths}) == len(paths)
    for part in {part for path in paths for part in path.split("/")}:
        assert not re.search(r'[<>:"\\|?*\x00-\x1f]|[ .]$', part), part
        assert not re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", part), part


def test_code_makes_no_call_that_windows_lacks_or_reads_differently():
    found = [
        f"{path}: {line.strip()}"
        for path, content in read_files(template_copy()).items()
        if ".py" in path
        for line in ON_LINUX.sub("", content.decode()).splitlines()
        if NOT_ON_WINDOWS.search(line)
    ]

    assert not found


def test_workflows_pass_actionlint():
    workflows = [*ROOT.glob(".github/workflows/*"), *ROOT.glob("template/.github/workflows/*")]

    assert len(workflows) == 3
    run(programs.actionlint(), *workflows)


@pytest.mark.parametrize(
    "answers",
    [{}, {"protocols": ["a2a"], "extras": ["memory"], "agent": "desk:agent", "package": "serving"}],
    ids=["default", "added"],
)
def test_no_folder_is_empty(answers):
    run_copier(template_copy(), project := scratch_folder(), answers)

    assert [path for path in project.glob("**/") if not any(path.iterdir())] == []
