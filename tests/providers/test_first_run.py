"""A new project, before and after its owner fills in .env."""

import re

from tests.harness import ROOT, Server, render
from tests.providers.pairs import each_pair, each_provider

NATIVE = {"azure-openai": "maf", "anthropic": "maf", "bedrock": "strands", "gemini": "adk"}


def blanks(text):
    return re.findall(r"^(\w+)=$", text, re.M)


@each_pair
def test_the_model_requires_what_env_example_leaves_blank(framework, provider):
    model = ROOT / "template/_starters" / framework / f"model_{provider.replace('-', '_')}.py"
    required = re.findall(r'require_env\("(\w+)"\)', model.read_text())
    assert required == blanks((ROOT / f"template/_parts/env/{provider}.env").read_text())


@each_provider
def test_an_unfilled_env_file_stops_start_up(provider):
    project = render(NATIVE[provider], provider=provider).copy()
    example = (project.path / ".env.example").read_text()
    (project.path / ".env").write_text(example)
    done = project.run("serve", "--port", 0)
    assert done.returncode != 0
    assert re.search(f"{blanks(example)[0]} is not set.*--demo", done.stderr), done.stderr
    assert "Traceback" not in done.stderr


@each_provider
def test_the_demo_reaches_nothing_that_the_owner_set(provider, owners_settings, elsewhere):
    project = render(NATIVE[provider], provider=provider).copy()
    (project.path / ".env").write_text("AWS_BEARER_TOKEN_BEDROCK=owners-key\n")
    server = Server(project, ["--demo"], **owners_settings)
    try:
        assert "Saved." in server.ask("remember: buy milk", "demo")["result"]
        assert "buy milk" in server.ask("list notes", "demo")["result"]
    finally:
        server.kill()
    assert elsewhere.reached == []
