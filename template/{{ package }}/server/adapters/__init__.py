"""Translations between a turn and an agent framework."""

from importlib import import_module
from pathlib import Path

# An adapter's early.py sees what the owner's files make as they are imported.
for _file in Path(__file__).parent.glob("*/early.py"):
    import_module(f"{__name__}.{_file.parent.name}.early")
