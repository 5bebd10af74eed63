"""Gets from a bare Python to this repository's environment, with the standard library alone."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".tools"
BIN = "Scripts" if os.name == "nt" else "bin"
OLDEST_UV = (0, 9)
NO_PIP = """\
uv is missing, and this Python has neither pip nor ensurepip to fetch it with. Do one of these:
  sudo apt install python3-venv      (Debian and Ubuntu)
  install uv: https://docs.astral.sh/uv/getting-started/installation/"""


def find_uv() -> str:
    """The user's uv if it is recent enough, or else one fetched from PyPI into .tools/."""
    if uv := _working_uv(None) or _working_uv(TOOLS / "uv" / "bin"):
        return uv
    print("Fetching uv from PyPI into .tools/", file=sys.stderr)
    python = sys.executable
    if not find_spec("pip"):
        create = [python, "-m", "venv", "--clear", str(TOOLS / "pip")]
        if subprocess.run(create, capture_output=True).returncode:
            sys.exit(NO_PIP)
        python = str(TOOLS / "pip" / BIN / "python")
    install = [python, "-m", "pip", "install", "--quiet", "--upgrade", "--only-binary", ":all:"]
    quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_ROOT_USER_ACTION": "ignore"}
    subprocess.run([*install, "--target", str(TOOLS / "uv"), "uv"], env=os.environ | quiet)
    return _working_uv(TOOLS / "uv" / "bin") or sys.exit("pip could not fetch uv: see above.")


def _working_uv(folder: "Path | None") -> "str | None":
    if not (uv := shutil.which("uv", path=folder)):
        return None
    said = subprocess.run([uv, "--version"], capture_output=True, text=True).stdout
    return uv if tuple(map(int, re.findall(r"\d+", said)[:2])) >= OLDEST_UV else None


def install(*options: str) -> Path:
    """Bring .venv up to date, and return its folder of programs."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("This needs Python 3.11 or newer.")
    venv = ROOT / ".venv"
    environment = os.environ | {"UV_PROJECT_ENVIRONMENT": str(venv)}
    environment.pop("VIRTUAL_ENV", None)
    command = [find_uv(), "sync", "--quiet", "--inexact", *options]
    if not venv.exists():
        print("Installing the template's tools into .venv/", file=sys.stderr)
        command += ["--python", sys.executable]
    if subprocess.run(command, cwd=ROOT, env=environment).returncode:
        sys.exit("uv could not install the template's tools: see above.")
    return venv / BIN


def agent_server(*arguments: str) -> None:
    """Become the `agent-server` command, so that it gets Ctrl-C and other signals."""
    command = [str(install("--no-dev") / "agent-server"), *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
