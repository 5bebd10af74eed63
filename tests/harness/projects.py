"""Rendered projects, each with an environment that holds its own dependencies and no others."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from pathlib import Path

import copier
import pytest
import uv
from packaging.version import Version

from tests.harness.quick_copier import compiling_once

ROOT = Path(__file__).parents[2]
AGENTS = ROOT / "tests" / "agents"
FRAMEWORKS = ["strands", "openai-agents", "adk", "langgraph", "autogen", "maf"]
UV = uv.find_uv_bin()
CACHE = Path(tempfile.gettempdir()) / "agent-server-tests"
BYTECODE = CACHE / "bytecode"
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
PROVIDER_PREFIXES = ("OPENAI_", "AZURE_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "OTEL_")


def clean_environment(**variables):
    """The environment less keys and settings. Bytecode is written, or imports would crawl."""
    dropped = (
        "AGENT_",
        "AGENTSERVER_",
        "PORT",
        "VIRTUAL_ENV",
        "PYTHONDONTWRITEBYTECODE",
        *PROVIDER_PREFIXES,
    )
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    merged = inherited | OFFLINE | variables
    return {name: str(value) for name, value in merged.items() if value is not None}


def project_environment(**variables):
    """For a process in an environment from `environment_with`."""
    return clean_environment(PYTHONPYCACHEPREFIX=BYTECODE, **variables)


def _share_bytecode(source, name):
    """Compile a file once for all folders of this name. Python notices where their files differ."""
    mirror, shared = BYTECODE / source.relative_to(source.anchor), BYTECODE / name
    if not mirror.exists():
        for folder in (mirror.parent, shared):
            folder.mkdir(parents=True, exist_ok=True)
        mirror.symlink_to(shared)


def _date_by_content(folder):
    """Python knows a compiled file by its time and size."""
    for file in folder.rglob("*.py"):
        os.utime(file, (time := 2**29 + zlib.crc32(file.read_bytes()) % 2**30, time))


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="agent-server-", ignore_cleanup_errors=True)


def scratch_folder():
    return Path(tempfile.mkdtemp(dir=_scratch().name))


@contextmanager
def locked(name):
    """A lock shared by all test processes."""
    CACHE.mkdir(exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def environment_with(*requirements):
    """The Python of an environment with these packages, kept between runs."""
    name = hashlib.sha256(repr((sys.version, sorted(requirements))).encode()).hexdigest()[:16]
    folder = CACHE / name
    python = folder / "bin" / "python"
    with locked(name):
        if not (folder / "ready").exists():
            subprocess.run([UV, "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
            install = [UV, "pip", "install", "-q", "-p", python, *requirements]
            subprocess.run(install, check=True, cwd=CACHE)
            (folder / "ready").touch()
        _share_bytecode(folder, "shared")
    return python


@functools.cache
def template_copy():
    """The working tree's template outside git, so that uncommitted edits are rendered."""
    folder = scratch_folder()
    shutil.copy(ROOT / "copier.yml", folder)
    junk = shutil.ignore_patterns("__pycache__", ".*_cache")
    shutil.copytree(ROOT / "template", folder / "template", ignore=junk)
    return folder


@dataclass(frozen=True)
class Project:
    path: Path
    framework: str
    provider: str
    store: str

    @property
    def requirements(self):
        text = (self.path / "pyproject.toml").read_text()
        return tomllib.loads(text)["project"]["dependencies"]

    @property
    def python(self):
        return environment_with(*self.requirements)

    def skip_before(self, package, version):
        """For a test of a feature that the lowest accepted versions do not have."""
        paths = map(str, self.python.parents[1].glob("lib/*/site-packages"))
        [installed] = distributions(name=package, path=list(paths))
        if Version(installed.version) < Version(version):
            pytest.skip(f"{package} has this from {version}")

    def copy(self):
        """A copy that a test may edit."""
        path = shutil.copytree(self.path, scratch_folder() / "project")
        _share_bytecode(path / "app/server", "server")
        return replace(self, path=path)

    def with_agent(self, name):
        """A copy whose app/agent.py is tests/agents/<framework>/<name>.py."""
        project = self.copy()
        shutil.copy(AGENTS / self.framework / f"{name}.py", project.path / "app" / "agent.py")
        shutil.copy(AGENTS / "probes.py", project.path / "app")
        return project

    def edited(self, file, old, new):
        """A copy with one piece of text replaced."""
        project = self.copy()
        text = (project.path / file).read_text()
        assert old in text, f"{file} no longer has {old!r}"
        (project.path / file).write_text(text.replace(old, new))
        _date_by_content(project.path / "app/server")
        return project

    def run(self, *arguments, input=None, timeout=120, **variables):
        """Run `agent <arguments>` to its end."""
        return subprocess.run(
            [self.python, "-m", "app", *map(str, arguments)],
            cwd=self.path,
            env=project_environment(**variables),
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )


def run_copier(template, path, answers):
    with compiling_once():
        copier.run_copy(str(template), path, answers, defaults=True, quiet=True)


@functools.cache
def render(framework="strands", store="memory", provider="openai", protocols=(), extras=()):
    """A project that tests share, and so never edit. Give `protocols` and `extras` as tuples."""
    path = scratch_folder() / "project"
    answers = {"framework": framework, "store": store, "provider": provider}
    answers |= {"protocols": list(protocols), "extras": list(extras)}
    run_copier(template_copy(), path, answers)
    _date_by_content(path / "app/server")
    _share_bytecode(path / "app/server", "server")
    return Project(path, framework, provider, store)
