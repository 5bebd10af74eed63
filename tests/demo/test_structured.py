"""The scripted model's answers fit the schema that it is sent, however that is sent."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address
from typing import Annotated, Literal

import httpx2
import jsonschema
import pytest
from openai.lib._pydantic import to_strict_json_schema
from pydantic import UUID4, BaseModel, Field, HttpUrl

from app.demo.conversation import Call, Form, Message, Question, Tool
from app.demo.schemas import example
from app.demo.script import demo_script
from app.demo.structured import answer
from tests.harness.scripted import scripted_model


class Mood(Enum):
    GLAD = "glad"
    SAD = "sad"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(gt=6, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]


class Step(BaseModel):
    then: list["Step"]
    otherwise: "Step | None"


class Report(BaseModel):
    summary: str = Field(max_length=8)
    details: str = Field(min_length=400)
    code: str = Field(pattern=r"^(INC|REQ)-\d{4}[^a-z]\w+$", min_length=14)
    mood: Mood
    moods: set[Mood] = Field(min_length=2)
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    plan: Step
    share: float = Field(gt=0, lt=1)
    debt: int = Field(lt=-10, multiple_of=7)
    price: Decimal = Field(ge=5)
    place: tuple[float, str]
    nothing: list[str] = Field(max_length=0)
    counts: dict[str, int] = Field(min_length=2)
    when: tuple[date, datetime, time, timedelta]
    where: tuple[HttpUrl, IPv4Address, UUID4]


@pytest.mark.parametrize("schema", [Report.model_json_schema(), to_strict_json_schema(Report)])
def test_a_value_fits_its_schema_and_the_class_that_made_it(schema):
    value = example(schema, "Some words of an answer.")
    jsonschema.validate(value, schema)
    assert Report.model_validate_json(json.dumps(value)).details.startswith("Some words")


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "ARRAY", "min_items": "2", "items": {"type": "STRING", "nullable": True}}, "tt"),
        ({"any_of": [{"type": "NULL"}, {"type": "INTEGER", "minimum": 3.0}]}, 3),
        ({"type": "integer", "description": "Stars.\n\n{maximum: 9, exclusiveMinimum: 4}"}, 5),
        ({"type": "string", "description": "{pattern: ^x{2,3}$, default: xxx}"}, "xx"),
        ({"type": ["null", "number"], "maximum": 0.5, "minimum": 0.25}, 0.375),
        (
            {"allOf": [{"properties": {"is_safe": {"type": "boolean"}}}, {"required": ["why"]}]},
            {"is_safe": True, "why": "t"},
        ),
        ({"properties": {"is_jailbreak": {"type": "boolean"}}}, {"is_jailbreak": False}),
    ],
)
def test_each_providers_dialect(schema, expected):
    assert example(schema, "t") == (["t", "t"] if expected == "tt" else expected)


def test_definitions_that_all_contain_each_other_give_a_small_value():
    either = [{"anyOf": [{"$ref": f"#/$defs/{n}"}, {"type": "null"}]} for n in range(20)]
    node = {"properties": {f"p{n}": each for n, each in enumerate(either)}}
    node["required"] = [*node["properties"]]
    schema = node | {"$defs": dict.fromkeys(map(str, range(20)), node)}
    assert len(json.dumps(example(schema, "t"))) < 20_000


CAT = Cat.model_json_schema()
SAID = [{"role": "user", "content": "hi"}]
CHAT, RESPONSES, CLAUDE = {"messages": SAID}, {"input": SAID}, {"messages": SAID}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": "hi"}]}]}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
FORMAT, FUNCTION = {"type": "json_schema", "schema": CAT}, {"name": "file", "parameters": CAT}
SPEC = {"toolSpec": {"name": "file", "inputSchema": {"json": CAT}}}
AS_TEXT = {"textFormat": {"structure": {"jsonSchema": {"schema": json.dumps(CAT)}}}}
ASKING = {
    "chat/completions": [
        CHAT | {"response_format": {"type": "json_schema", "json_schema": {"schema": CAT}}},
        CHAT | {"tools": [{"function": FUNCTION}], "tool_choice": "required"},
    ],
    "v1/responses": [
        RESPONSES | {"text": {"format": FORMAT}},
        RESPONSES
        | {
            "tools": [{"type": "web_search"}, FUNCTION | {"type": "function"}],
            "tool_choice": {"type": "function", "name": "file"},
        },
    ],
    "v1/messages": [
        CLAUDE | {"output_config": {"format": FORMAT}},
        CLAUDE | {"output_format": FORMAT},
        CLAUDE | {"tools": [{"name": "file", "input_schema": CAT}], "tool_choice": {"type": "any"}},
    ],
    "model/any/converse": [
        CONVERSE | {"outputConfig": AS_TEXT},
        CONVERSE | {"toolConfig": {"tools": [SPEC], "toolChoice": {"tool": {"name": "file"}}}},
    ],
    "v1beta/models/any:generateContent": [
        GEMINI | {"generationConfig": {"responseSchema": CAT}},
        GEMINI | {"generationConfig": {"response_json_schema": CAT}},
        GEMINI
        | {
            "tools": [{"functionDeclarations": [FUNCTION]}],
            "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        },
    ],
}


def test_each_way_to_ask_in_each_format():
    async def script(question):
        answers.append(await demo_script(question))
        return answers[-1]

    answers = []
    with scripted_model(script, "anthropic") as variables:
        http = httpx2.Client(base_url=variables["ANTHROPIC_BASE_URL"], trust_env=False)
        for path, body in [(key, each) for key in ASKING for each in ASKING[key]]:
            http.post(f"/{path}", json=body).raise_for_status()
            given = answers.pop()
            assert bool(given.calls) == ("tools" in json.dumps(body)), body
            value = given.calls[0].arguments if given.calls else json.loads(given.text)
            assert value == {"kind": "cat", "lives": 7}, body


@pytest.mark.parametrize(
    ("tools", "forced", "called"),
    [
        (["refund", "Cat"], [], "Cat"),
        (["set_model_response", "refund"], None, "set_model_response"),
        (["refund", "Cat"], None, None),
        (["refund", "erase"], [], None),
    ],
)
def test_a_real_tool_is_never_taken_for_the_answers(tools, forced, called):
    form = Form({name: Tool(None, CAT) for name in tools}, forced)
    given = answer(Question([Message("user", "hi")], tools, {}, form=form), "Hello.")
    assert [call.tool for call in given.calls] == ([called] if called else [])


def test_a_forced_tool_is_not_called_for_ever_and_the_owners_json_is_kept():
    form, asked = Form({"Cat": Tool(None, CAT)}, ["Cat"]), [Message("user", "hi")]
    [call] = answer(Question(asked, [], {}, form=form), '{"lives": 1}').calls
    asked += [Message("assistant", calls=[call]), Message("tool", "Too few.", call_id=call.id)]
    assert call == Call("Cat", {"lives": 1}, call.id)
    assert answer(Question(asked, [], {}, form=form), "Sorry.").text == "Sorry."
