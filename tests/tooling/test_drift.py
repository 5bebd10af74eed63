import re

from tests.tooling.repositories import Template, edit, git, refusal


def test_the_newest_release_is_tested_and_a_broken_promise_is_named():
    template = Template("tests")
    packages = template.path / "template/_starters/strands/packages.txt"
    # A release that the adapter cannot run on: only a raised pin lets anything pass.
    packages.write_text(
        re.sub(r"strands-agents~=\S+", "strands-agents~=1.0.0", packages.read_text())
    )
    broken = template.path / "tests/conformance/test_history.py"
    edit(
        broken,
        "\ndef test_window",
        "\ndef test_window_x(server):\n    assert 0, 'slid'\n\ndef test_window",
    )
    before = git(template.path, "diff")

    said = refusal(template.agent_server("drift", "strands", "-k", "recall_each or window_x"))

    assert re.search(r"strands-agents: pinned 1\.0\.0, newest (?!1\.0\.)", said)
    assert re.search(r"recall +holds +1/1", said), said
    assert re.search(r"window +BROKEN 0/1\n +test_window_x.*slid", said)
    assert git(template.path, "diff") == before


def test_a_misspelt_framework_lists_the_valid_ones():
    assert "strands, openai-agents" in refusal(Template().agent_server("drift", "strand"))
