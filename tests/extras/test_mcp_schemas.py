"""No tool's schema makes a provider refuse a turn, and none loses what the model must know."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

from app.server.extras.mcp.config import Entry
from app.server.extras.mcp.schemas import portable
from app.server.extras.mcp.tools import Catalog, Listing
from tests.extras.mcp_by_hand import ByHand, tool
from tests.extras.odd_schemas import NULL, NUMBER, ODD, TEXT, having, ref
from tests.harness import FRAMEWORKS, Call, Model, Server, render
from tests.harness.scripted import scripted_model
from tests.harness.wires import tool_schemas

PROVIDERS = ["azure-openai", "anthropic", "bedrock", "gemini"]
PAIRS = [(f, p) for f in FRAMEWORKS for p in PROVIDERS if (f, p) != ("autogen", "gemini")]


def refusals(schema):
    tools = [
        {"function": {"name": "f", "parameters": schema}},
        {"input_schema": schema},
        {"functionDeclarations": [{"name": "f", "parametersJsonSchema": schema}]},
    ]
    return tool_schemas.problems({"tools": tools})


def offered(schema):
    catalog = Catalog("shop", Entry(command="x"))
    return catalog.tools(Listing({"f": tool("f", schema, description="Finds.")}))


ONLY_GEMINI = ["enums", "recursive", "undefined"]


@pytest.mark.parametrize("name", [name for name in ODD if name not in ONLY_GEMINI])
def test_the_stand_ins_refuse_a_schema_as_it_is_listed(name):
    assert refusals(ODD[name][0])


@pytest.mark.parametrize("name", ONLY_GEMINI)
def test_geminis_stand_in_refuses_more_in_its_own_form(name):
    declared = {"functionDeclarations": [{"name": "f", "parameters": ODD[name][0]}]}
    assert tool_schemas.problems({"tools": [declared]})


@pytest.mark.parametrize("name", ODD)
def test_a_schema_becomes_acceptable_and_its_arguments_still_fit(name):
    schema, arguments = ODD[name]
    before = json.dumps(schema)
    (made,) = offered(schema)
    assert not refusals(made.parameters)
    Draft202012Validator(made.parameters).validate(arguments)
    assert arguments.keys() <= made.parameters["properties"].keys()
    assert json.dumps(schema) == before


def test_an_ordinary_schema_is_unchanged():
    item = having(name=TEXT | {"maxLength": 9, "description": "Its name"}) | {"required": ["name"]}
    schema = having(
        items={"type": "array", "items": item, "minItems": 1},
        unit={"anyOf": [TEXT | {"enum": ["kg", "lb"]}, NULL], "default": None, "title": "Unit"},
    ) | {"required": ["items"], "additionalProperties": False}
    assert portable(schema) == (schema, "")


def test_alternatives_become_one_object_and_words():
    (made,) = offered(ODD["top_one_of"][0])
    assert made.parameters == having(
        action=TEXT | {"enum": ["get", "find"]}, id={"anyOf": [NUMBER, TEXT]}, q=TEXT
    ) | {"required": ["action", "id"]}
    assert made.description == (
        'Finds.\n\n(Give one of these sets: [["action=get", "id"], ["action=find", "id", "q"]])'
    )


def test_a_rule_that_cannot_stay_becomes_words():
    schema = having(n=NUMBER | {"enum": [1, 2], "description": "A level."})
    assert portable(schema)[0] == having(n=NUMBER | {"description": "A level. (enum: [1, 2])"})


def test_references_that_multiply_give_a_schema_of_bounded_size():
    levels = {str(n): having(**dict.fromkeys("abcdef", ref(n + 1))) for n in range(30)}
    unions = {f"u{n}": {"anyOf": [ref(f"u{n + 1}")] * 3} for n in range(30)}
    (made,) = offered(having(top=ref(0)) | {"$defs": levels})
    assert 1000 < len(json.dumps(made.parameters)) < 100_000
    assert not offered(having(top=ref("u0")) | {"$defs": unions})


WORDS = ["string", "array", "object", "null", "integer", "", "a", "#", "#/properties/a", "(?=a)"]
KEYS = ["type", "type", "properties", "items", "anyOf", "oneOf", "allOf", "enum", "const", "$ref"]
KEYS += ["required", "additionalProperties", "prefixItems", "description", "title", "default"]
KEYS += ["nullable", "minimum", "minItems", "pattern", "a", "a"]


def noise(chance, depth):
    kind = chance.randrange(5) if depth else 0
    if kind < 2:
        return chance.choice([*WORDS, None, True, False, 1, -1.5, 10**400, float("nan")])
    if kind == 2:
        return [noise(chance, depth - 1) for _ in range(chance.randrange(4))]
    return {key: noise(chance, depth - 1) for key in chance.sample(KEYS, chance.randrange(6))}


def test_any_json_is_made_acceptable_or_left_out():
    kept = 0
    for seed in range(400):
        chance = random.Random(seed)
        schema = having(a=noise(chance, 4), b=noise(chance, 4)) if seed % 4 else noise(chance, 5)
        for made in offered(schema):
            assert not refusals(made.parameters), seed
            json.dumps(made.parameters, allow_nan=False)
            kept += 1
    assert kept > 350


@pytest.mark.all_pairs
@pytest.mark.parametrize(("framework", "provider"), PAIRS)
def test_every_pair_takes_them(framework, provider, tmp_path):
    """OpenAI's are in test_frameworks.py, whose server lists the same."""
    model, config = Model(), tmp_path / "mcp.json"
    with ByHand().serving() as shop, scripted_model(model, provider) as environment:
        shop.lists(tool("empty", {}), *(tool(name, schema) for name, (schema, _) in ODD.items()))
        config.write_text(json.dumps({"mcpServers": {"shop": {"url": shop.url}}}))
        project = render(framework, provider=provider, extras=("mcp",))
        server = Server(project, (), AGENT_MCP_CONFIG=config, **environment)
        try:
            calls = [Call(f"shop_{name}", arguments) for name, (_, arguments) in ODD.items()]
            response = server.post(prompt := model.script(calls))
        finally:
            server.kill()
    assert (response.status_code, model.refusals) == (200, [])
    assert {call.tool for call in calls} | {"shop_empty"} <= set(model.asked(prompt)[0].tools)
    received = {params["name"]: params["arguments"] for params in shop.got("tools/call")}
    assert received == {name: arguments for name, (_, arguments) in ODD.items()}
