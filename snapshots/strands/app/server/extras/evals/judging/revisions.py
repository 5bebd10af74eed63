"""A copy of the project at a git revision. The working tree, the index and the refs only get read."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....core.errors import StartupError
from ....core.owner import SERVER, is_owners_file

WORKING_TREE = "_AGENT_WORKING_TREE"
"""Tells the revision's process which code is not its own."""


@dataclass(frozen=True)
class Revision:
    name: str
    package: Path
    folder: Path
    environment: dict[str, str]
    borrows_server: bool
    """It had no `agent eval`, so its agent runs in today's server."""

    def run(self, arguments: Sequence[str]) -> None:
        command = [sys.executable, str(self.package), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, stdout=sys.stderr)
        if done.returncode:
            raise StartupError(f"The agent of {self.name} could not run: see above.")


def check_out(name: str, scratch: Path) -> Revision:
    """Call it before the owner's code has had a chance to change the environment."""
    top = Path(_git("--against needs a git repository", "rev-parse", "--show-toplevel")).resolve()
    verify = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
    commit = _git(f"git knows no revision {name!r}", *verify)
    here, server, copy = Path.cwd().resolve(), SERVER.resolve(), scratch.resolve() / "tree"
    if not server.is_relative_to(top):
        raise StartupError(f"--against needs {server.parent} to be in this git repository.")

    def there(path: Path) -> Path:
        return copy / path.relative_to(top)

    # An index of its own: a worktree would be registered, and an archive may leave files out.
    own = "-C", str(top), "-c", "core.splitIndex=false"
    for step in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={copy}/")):
        _git(f"git cannot read {name}", *own, *step, GIT_INDEX_FILE=str(scratch / "index"))
    if not (there(here).is_dir() and there(server.parent / "main.py").is_file()):
        main = (server.parent / "main.py").relative_to(top)
        raise StartupError(f"{name} has no {main}. Name a revision that has this project.")
    if borrows := not there(Path(__file__).resolve()).is_file():
        shutil.rmtree(there(server), ignore_errors=True)
        shutil.copytree(server, there(server))
        shutil.copy(server.parent / "__main__.py", there(server.parent))
    for folder in (here, *here.parents):
        secrets = folder / ".env"
        if folder.is_relative_to(top) and secrets.is_file() and not there(secrets).exists():
            shutil.copy(secrets, there(secrets))
    # An editable install points at the working tree, so the copy's folders must come first.
    roots = [here / "src", here, *(Path(entry).resolve() for entry in sys.path)]
    paths = [str(there(root)) for root in roots if root.is_relative_to(top)]
    paths += filter(None, [os.environ.get("PYTHONPATH")])
    changed = {"PYTHONPATH": os.pathsep.join(paths), WORKING_TREE: str(top)}
    return Revision(name, there(server.parent), there(here), {**os.environ, **changed}, borrows)


def check_imports() -> None:
    """In the revision's process. Today's code would be compared with itself."""
    top, copy = Path(os.environ[WORKING_TREE]), Path(sys.path[0]).resolve()
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(file, str) and is_owners_file(file)):
            continue
        if (path := Path(file).resolve()).is_relative_to(top) and not path.is_relative_to(copy):
            raise StartupError(
                f"The revision imported {path} from the working tree. Commit that file, or put "
                "the folder that holds its package in PYTHONPATH."
            )


def _git(problem: str, *arguments: str, **variables: str) -> str:
    if not shutil.which("git"):
        raise StartupError("--against needs git, which is not installed.")
    environment = {**os.environ, **variables}
    done = subprocess.run(["git", *arguments], env=environment, capture_output=True)
    if done.returncode:
        raise StartupError(f"{problem}. {os.fsdecode(done.stderr)}".strip())
    return os.fsdecode(done.stdout).rstrip("\r\n")
