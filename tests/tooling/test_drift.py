import re

import pytest

from tests.tooling.repositories import Template, git, refusal


@pytest.mark.all_pairs
def test_both_ends_are_tested_and_the_broken_end_and_promise_are_named():
    template = Template("tests")
    # The adapter runs on no release in this range: only one beyond it lets anything pass.
    packages = template.path / "template/_starters/strands/packages.txt"
    packages.write_text("strands-agents>=1.60,<1.62\n")
    before = git(template.path, "diff")

    said = refusal(template.agent_server("drift", "strands", "-k", "recall_each"))

    lowest, newest = said.split("strands, newest versions")
    assert re.search(r"recall +BROKEN 0/1\n +test_recall_each.*the server exited", lowest), said
    assert "strands-agents==1.60 " in lowest
    assert re.search(r"fastapi==(\d+\.\d+)\S* +listed as fastapi>=\1\b", lowest)
    assert re.search(r"strands-agents==(?!1\.6[01]\b).*\n +recall +holds +1/1", newest), said
    assert "boto3" not in newest  # its cap is at a major version
    assert re.findall(r"Broken on the (\w+) versions: strands", said) == ["lowest"]
    assert git(template.path, "diff") == before


def test_a_misspelt_framework_lists_the_valid_ones():
    assert "strands, openai-agents" in refusal(Template().agent_server("drift", "strand"))
