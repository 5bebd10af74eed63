"""`agent eval` on a model that follows no script, and is too small to be a judge."""

from tests.evals.judged import evaluated, write_cases
from tests.harness import render
from tests.real_model.conftest import GROUP


@GROUP
def test_verdicts_follow_from_what_the_model_said(relay, tmp_path):
    project = render("strands", "sqlite", extras=("console", "evals")).copy()
    expectations = {
        "present": {"contains": "Paris"},
        "absent": {"never_contains": "Paris"},
        "judged": {"rubric": "It names a city."},
    }
    prompt = "What is the capital of France?"
    write_cases(
        project, {name: {"prompt": prompt, "expect": it} for name, it in expectations.items()}
    )
    model = {"OPENAI_BASE_URL": f"{relay.url}/v1", "OPENAI_API_KEY": "unused"}
    direct = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    done = evaluated(project, tmp_path / "r.json", "--concurrency", 1, **model, **direct)

    calls = relay.take()
    runs = {name: case["runs"][0] for name, case in done.cases.items()}
    for name, call in zip(sorted(expectations), calls, strict=False):
        outcome = runs[name]["outcome"]
        assert outcome["answers"][0]["text"] == call.text != ""
        assert outcome["input_tokens"] == call.tokens.input
        if name != "judged":
            is_right = ("paris" in call.text.lower()) == (name == "present")
            assert runs[name]["status"] == ("passed" if is_right else "failed")
    assert "It names a city." in calls[3].messages[0][1] and "tools" not in calls[3].request
    # Its replies end at the first mark, so no verdict is whole, and none may be made up.
    assert runs["judged"]["status"] == "error"
