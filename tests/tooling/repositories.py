"""Git repositories made from the working tree, so that no test depends on this one's history."""

import os
import subprocess
from contextlib import contextmanager, suppress

import httpx2
import psutil

from agent_server.template import copy_working_tree
from tests.harness import ROOT, Project, wait_for
from tests.harness.projects import clean_environment, scratch_folder
from tests.harness.quick_copier import QUICK_MODULE

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "UV_PROJECT_ENVIRONMENT": None,
    "UV_PYTHON_DOWNLOADS": "never",
}
REST = ("src", "scripts", "pyproject.toml", "hatch_build.py", "LICENSE", ".gitignore")


def environment(**variables):
    cache = {"COPIER_CACHE_DIR": scratch_folder()}
    return clean_environment(**(ISOLATED | cache | variables))


def attempt(*command, cwd=None, **variables):
    """Run a command with no terminal. Its `stdout` has its errors too."""
    return subprocess.run(
        [str(part) for part in command],
        cwd=cwd or scratch_folder(),
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(*command, **options):
    """The output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-8000:]}"
    return done.stdout


def refusal(done):
    """The message of a command that must fail."""
    assert done.returncode == 1, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@localhost")
    return run("git", *identity, *arguments, cwd=folder).strip()


def commit(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "A change")


def edit(path, old, new):
    text = path.read_text()
    assert old in text, f"{path} no longer has {old!r}"
    path.write_text(text.replace(old, new))


def contents(folder, *paths):
    return {path: (folder / path).read_bytes() for path in paths}


def write(folder, *paths):
    """Give these files text of the owner's. Returns their contents."""
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"# The only copy of {path}\n")
    return contents(folder, *paths)


def ignore(folder, *paths, place=None):
    """Take these files out of git, and list them in `place` or else .gitignore."""
    place = place or folder / ".gitignore"
    place.parent.mkdir(exist_ok=True)
    with place.open("a") as file:
        file.writelines(f"{path}\n" for path in paths)
    git(folder, "rm", "--quiet", "--cached", "--ignore-unmatch", *paths)
    commit(folder)
    assert git(folder, "ls-files", *paths) == ""


class Template:
    """The template's repository, with one commit."""

    def __init__(self, *more):
        self.path = scratch_folder() / "the template"
        self.path.mkdir()
        copy_working_tree(ROOT, self.path, *REST, *more)
        commit(self.path)

    def agent_server(self, *arguments, cwd=None):
        """The command, as an editable install of this repository runs it."""
        command = (*QUICK_MODULE, "agent_server", *arguments)
        return attempt(*command, cwd=cwd or self.path, PYTHONPATH=self.path / "src")

    def new(self, *arguments):
        project = scratch_folder() / "my agent"
        done = self.agent_server("new", project, "--defaults", *arguments)
        assert done.returncode == 0, done.stdout
        return project

    def land_fix(self):
        """Change the server in a way that `has_fix` sees."""
        with (self.path / "template/{{ package }}/server/web/routes/health.py").open("a") as file:
            file.write('\n\n@router.get("/fixed")\nasync def fixed() -> bool:\n    return True\n')
        commit(self.path)


def has_fix(project):
    return "/fixed" in (project / "app/server/web/routes/health.py").read_text()


def runnable(path, store="memory"):
    return Project(path, "strands", "openai", store)


@contextmanager
def serving(*command, port, cwd=None, **variables):
    """Run a command that starts a server. Yields a client for it, whose `log` is the output."""
    log = scratch_folder() / "log"
    with log.open("wb") as output:
        process = psutil.Popen(
            [*map(str, command), "--port", str(port)],
            cwd=cwd or scratch_folder(),
            env=environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False)
    http.log = log

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(httpx2.TransportError):
            return http.get("/ping").is_success

    try:
        wait_for(answers, 500)
        yield http
    finally:
        http.close()
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()
        process.wait()


def assert_demo_recalls(http):
    for prompt in ("I am Ana", "Who was that?"):
        reply = http.post("/invocations", json={"prompt": prompt, "session_id": "one"})
    assert "I am Ana" in reply.json()["result"]
