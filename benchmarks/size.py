"""Lines of Python in the default project, blank ones included."""

from collections.abc import Iterator

from benchmarks.result import Result
from tests.harness.projects import run_copier, scratch_folder, template_copy

OWN = ("agent.py", "tools.py", "model.py", "main.py")


def lines(subject: str) -> Iterator[Result]:
    run_copier(template_copy(), path := scratch_folder() / "project", {})
    app = path / "app"
    for name, files, aim in (
        ("your own files", [app / name for name in OWN], 100),
        ("`app/server/`", list((app / "server").rglob("*.py")), 8500),
        ("`app/demo/`", list((app / "demo").rglob("*.py")), None),
    ):
        count = sum(len(file.read_text().splitlines()) for file in files)
        yield Result(f"Lines in {name}", subject, count, aim, f"{len(files)} files")
