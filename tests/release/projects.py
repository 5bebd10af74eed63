"""A project made by a release, with its owner's changes, and its update."""

import functools
import shutil
from pathlib import Path

import copier
import pytest

from agent_server.template import copy_working_tree
from tests.harness import ROOT, Project
from tests.harness.projects import scratch_folder
from tests.harness.quick_copier import QUICK_MODULE, compiling_once
from tests.tooling.repositories import attempt, commit, git, run

RELEASES = FIRST, SECOND = "36094ad", "043b50d"
PROTOCOLS = {FIRST: ("ag-ui", "responses"), SECOND: ("ag-ui", "responses", "chat-completions")}
HERE = Path(__file__).parent
ADDED = {"app/main.py": "owner_main.py", "tests/test_mine.py": "owner_tests.py"}
TOOLS = ("copier", "agent_server")
KEPT = ("app/agent.py", "app/tools.py", "app/model.py", "tests/test_agent.py", *ADDED)


@functools.cache
def template():
    """A repository with a commit for each release's template, and then the working tree's."""
    folder, archive = scratch_folder(), scratch_folder() / "release.tar"
    for release in RELEASES:
        command = ("git", "archive", "--output", archive, release, "copier.yml", "template")
        # With the user's own git settings, which may be what marks this checkout as safe.
        if (done := attempt(*command, cwd=ROOT, GIT_CONFIG_GLOBAL=None)).returncode:
            pytest.fail(
                f"These tests need commit {release} from this repository's history. "
                f"In a shallow clone, run: git fetch --unshallow\n{done.stdout}",
                pytrace=False,
            )
        run("tar", "-xf", archive, cwd=folder)
        commit(folder)
        shutil.rmtree(folder / "template")
    copy_working_tree(ROOT, folder)
    # Git needs a change to commit, and the last two templates may be the same.
    (folder / "newer").touch()
    commit(folder)
    return folder


def revision(release):
    return git(template(), "rev-parse", f"HEAD~{len(RELEASES) - RELEASES.index(release)}")


def released_project(release, framework, store, extras=(), **answers):
    path, ref = scratch_folder() / "project", revision(release)
    answers |= {"framework": framework, "store": store}
    answers |= {"protocols": list(PROTOCOLS[release]), "extras": list(extras)}
    with compiling_once():
        copier.run_copy(str(template()), path, answers, vcs_ref=ref, defaults=True, quiet=True)
    for name, source in ADDED.items():
        shutil.copy(HERE / source, path / name)
    commit(path)
    return Project(path, framework, answers.get("provider", "openai"), store)


def update(project, *arguments, tool="copier"):
    """With `copier` or `agent_server`. Returns the files with conflicts."""
    command = (*QUICK_MODULE, tool, "update", *["--defaults"] * (tool == "copier"), *arguments)
    run(*command, cwd=project.path, PYTHONPATH=ROOT / "src")
    return git(project.path, "diff", "--name-only", "--diff-filter=U").splitlines()
