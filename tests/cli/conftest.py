import pytest
from typer.testing import CliRunner

from app.server.cli.sessions.commands import commands
from tests.harness.stores import store_variables
from tests.stores.remembering import dependents
from tests.stores.storage import (
    CLASSES,
    environment,
)


@pytest.fixture
def admin(monkeypatch, tmp_path):
    """`admin(kind)` gives the command, on an empty store."""
    monkeypatch.chdir(tmp_path)

    def on(kind="sqlite"):
        def run(*arguments):
            monkeypatch.setattr("app.server.project.store", CLASSES[kind], raising=False)
            monkeypatch.setattr("app.server.project.dependents", dependents, raising=False)
            with environment(run.variables):
                return CliRunner().invoke(commands, arguments, catch_exceptions=False)

        def load(*lines):
            (tmp_path / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
            return run("import", "in.jsonl")

        run.variables, run.load = store_variables(kind), load
        return run

    return on
