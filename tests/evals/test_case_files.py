"""A case's file, as people write it and as editors save it, and what counts as a difference."""

import re

import pytest

from app.server.extras.evals.case import Case, ModelStep, ToolStep
from app.server.extras.evals.files import CaseError, as_yaml, load_cases
from app.server.extras.evals.likeness import Likeness
from app.server.extras.evals.privacy import without
from app.server.extras.evals.steps import outcome_of, sealed, tool_step

TEXT = "turns:\n- prompt: Où est le café crème, s'il vous plaît ?\n  steps:\n  - says: no\n"


def loaded(folder, data):
    (folder / "a.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_cases(folder)[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_it_loads_however_it_was_saved(tmp_path, encoding, ending):
    [turn] = loaded(tmp_path, TEXT.replace("\n", ending).encode(encoding)).turns
    assert (turn.prompt, turn.steps[0].says) == ("Où est le café crème, s'il vous plaît ?", "no")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "1: `turns`: Field required"),
        ("turns:\n- prompt: a\n  stepz: []", "3: `stepz`: there is no such field"),
        ("turns:\n- prompt: a\n  steps:\n  - says: a\n  - says: 42", "5: `says`: it must be text"),
        ("turns:\n- prompt: a\n  prompt: b", "3: `prompt` is given twice"),
        ("turns:\n- prompt: a\n- output: b", "3: `turns`: a turn has one of"),
        ("turns:\n- prompt: a\n\tsteps: []", "3: found a tab"),
        ("turns:\n- prompt: note: milk", "2: mapping values are not allowed"),
        ("turns:\n- prompt: a\nmask: ['(']", "3: `mask`: Input should be a valid regular"),
        ("turns:\n- prompt: !!python/name:os.getcwd", "2: could not determine a constructor"),
        ("turns:\n- prompt: a\n  steps:\n  - tool: t\n    restores: '{'", "5: `restores`: "),
    ],
)
def test_a_bad_one_gets_its_line_and_cause(tmp_path, text, told):
    with pytest.raises(CaseError, match=re.escape(f"a.yaml:{told}")):
        loaded(tmp_path, text)


def test_what_is_written_comes_back_and_is_said_once(tmp_path):
    odd = [
        "no",
        "12:30",
        "2031-05-17",
        "1.0",
        "~",
        "",
        " a\n\n b \n",
        "a\r\nb\x85\x1b",
        "😀",
        "1e3",
    ]
    first = ModelStep(instructions="Be kind.", tools={"t": {}}, format={}, sent=[{"user": "Hi"}])
    second = first.model_copy(update={"sent": [{"user": "Hi"}, *({"user": it} for it in odd)]})
    third = first.model_copy(update={"instructions": "", "tools": {}})
    tool = ToolStep(tool="t", arguments={"odd": [*odd, 1e20, -1, 0.5, None, True]})
    case = Case(name="a", turns=[{"prompt": "Hello", "steps": [first, tool, second, third]}])
    text = as_yaml(case)
    assert (text.count("Be kind."), text.count("Hi")) == (1, 1)
    assert loaded(tmp_path, text).model_dump() == case.model_dump()


@pytest.mark.parametrize("raw", ["Saved.", {"was": "Saved"}])
def test_a_result_that_is_edited_is_the_one_given_with_the_tools_writes(raw):
    outcome = {"result": [raw], "writes": [{"n": {"set": 1}}]}
    sealed(step := tool_step("t", {}, "Saved.", outcome))
    assert outcome_of(step) == outcome
    step.result = "Full."
    given = outcome_of(step)
    assert "Full." in (given.get("text"), *given.get("result", ()))
    assert given["writes"] == outcome["writes"]


def test_a_name_goes_only_where_it_is_a_word():
    said = {"tool": "ana", "sent": [{"user": 'ana has a banana, "x\\nana"'}]}
    left = {"tool": "ana", "sent": [{"user": '[user] has a banana, "x\\n[user]"'}]}
    assert without({"ana": "[user]"}, said) == left


def test_ids_masks_and_the_order_of_parallel_results_are_no_difference():
    same = Likeness([re.compile(r"\d{4}-\d\d-\d\d")]).same_messages
    asked, one, two = {"user": "On 2031-05-17"}, {"result": "call_0a1b2c3d4e5f"}, {"result": "b"}
    later = [{"user": "On 2032-01-01"}, two, {"result": "call_ffffffffff00"}]
    assert same([asked, one, two], later)
    assert not same([asked, one, two], [one, asked, two])
    assert not same([asked, one], [asked, two])
