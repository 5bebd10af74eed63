"""The manual's examples run, and its references match the code."""

import json
import re
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from app.server.core.settings import Settings
from tests.harness import ROOT, render
from tests.harness.projects import FRAMEWORKS, clean_environment

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(page):
    return (ROOT / "docs" / page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.S)


def test_the_http_examples(serve):
    server = serve(render(), ["--demo"])
    commands = [
        block.replace("http://127.0.0.1:8080", server.url)
        for block in blocks("reference/routes.md", "sh")
    ]
    reply, stream, transcript = (
        subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True).stdout
        for command in commands
    )
    shown = json.loads(blocks("reference/routes.md", "json")[0])
    assert json.loads(re.sub(r"call_[0-9a-f]{12}", "call_1", reply)) == shown
    done = json.loads(stream.split("data: ")[-1])
    assert (done["type"], done["tool_calls"][0]["result"]) == ("done", '["buy milk"]')
    assert len(json.loads(transcript)["messages"]) == 8


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = MarkdownIt().parse(page.read_text())
    headings = [after for token, after in pairwise(tokens) if token.type == "heading_open"]
    titles = ["".join(part.content for part in heading.children) for heading in headings]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^) ]+)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert [*broken_links(page)] == []


def test_a_link_to_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    links = "[1](#whats-in-it) [2](a.md#whats-in-it) [3](a.md#comment) [4](#gone) [5](b.md)"
    page.write_text(f"# What's `in` it?\n\n```sh\n# comment\n```\n\n{links}")
    assert [*broken_links(page)] == ["a.md#comment", "#gone", "b.md"]


def test_each_promise_names_tests_that_exist():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", text("reference/promises.md"))
    assert len(named) > 13
    assert [name for name in named if f"def {name}(" not in source] == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_frameworks_page_quotes_its_starter(framework):
    page = f"reference/frameworks/{framework}.md"
    files = [ROOT / "template/_starters" / framework / name for name in ("agent.py", "tools.py")]
    starter = "".join(file.read_text() for file in files)
    [gate] = re.findall(r"asks for approval with `(.+?)`", text(page))
    assert gate in starter and blocks(page, "python")[0] in starter


def tables(*arguments):
    command = [sys.executable, ROOT / "scripts/tables.py", *arguments]
    environment = clean_environment(PYTHONPATH=str(ROOT / "tests/in_place"))
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_tables_of_routes_settings_and_errors_are_current():
    checked = tables("--check")
    assert checked.returncode == 0, checked.stderr


def test_stale_tables_are_noticed_and_mended(tmp_path):
    pages = shutil.copytree(ROOT / "docs/reference", tmp_path / "pages")
    for name, old, new in [
        ("settings.md", "| `8080` |", "| `80` |"),
        ("errors.md", "| `too_many_schedules` |", "| `gone` |"),
        ("routes.md", "| `GET /schedules` |", "| `GET /gone` |"),
    ]:
        (pages / name).write_text((pages / name).read_text().replace(old, new))

    checked, mended = tables("--check", pages), tables(pages)

    assert checked.returncode == 1 and checked.stderr.count("is stale") == 3
    assert mended.stderr == "errors.md: write the last column for `too_many_schedules`.\n"
    assert (pages / "settings.md").read_text() == text("reference/settings.md")
    routes = (pages / "routes.md").read_text()
    assert "| `GET /schedules` | `jobs` |" in routes and "/gone" not in routes


def test_every_setting_is_in_the_example_file():
    names = [f"AGENT_{name.upper()}" for name in Settings.model_fields if name != "port"]
    example = (render(store="sqlite", protocols=("ag-ui",)).path / ".env.example").read_text()
    assert [name for name in names if f"{name}=" not in example] == []
