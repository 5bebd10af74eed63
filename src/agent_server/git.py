"""Runs git."""

import subprocess
from pathlib import Path

from agent_server.errors import CommandError


class GitError(CommandError):
    pass


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), "-c", "core.quotepath=false", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        raise CommandError("git is not installed. Install it and try again.") from None
    if done.returncode:
        raise GitError(f"git failed in {folder}: {(done.stderr or done.stdout).strip()}")
    return done.stdout.rstrip("\n")


def commit(folder: Path, message: str, path: str = ".") -> None:
    """Commit as the user, or under the command's name if git does not know them yet."""
    identity = []
    try:
        git(folder, "var", "GIT_COMMITTER_IDENT")
    except GitError:
        identity = ["-c", "user.name=agent-server", "-c", "user.email=agent-server@localhost"]
    git(folder, "add", "--", path)
    git(folder, *identity, "commit", "--quiet", "--message", message)
