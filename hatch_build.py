"""Bundles the template into the wheel, with the repository and commit that it came from."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleTemplate(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":  # which renders the checkout itself
            return
        root = Path(self.root)
        # An sdist has no .git, so it carries the stamp for the wheel that is made from it.
        stamp = root / "origin.json"
        if (root / ".git").exists():
            head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True)
            stamp = Path(self._scratch.name, stamp.name)
            stamp.write_text(json.dumps({"_src_path": root.as_posix(), "_commit": head.strip()}))
        folder = "agent_server/bundled/" if self.target_name == "wheel" else ""
        for path in (root / "copier.yml", root / "template", stamp):
            if path.exists():
                build_data["force_include"][str(path)] = folder + path.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
