"""Renders projects, runs them as real processes and records what their model receives."""

from app.demo.conversation import Call
from tests.harness.faults import Blocked, Busy, Reply, Rules, Tokens
from tests.harness.model import Fail, Gate, Model, say
from tests.harness.projects import FRAMEWORKS, ROOT, Project, render
from tests.harness.servers import Server, error_code, free_port, new_id, usage_of, wait_for

__all__ = [
    "FRAMEWORKS",
    "ROOT",
    "Blocked",
    "Busy",
    "Call",
    "Fail",
    "Gate",
    "Model",
    "Project",
    "Reply",
    "Rules",
    "Server",
    "Tokens",
    "error_code",
    "free_port",
    "new_id",
    "render",
    "say",
    "usage_of",
    "wait_for",
]
