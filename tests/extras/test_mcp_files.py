"""Generated mcp.json files: a good one loses nothing, and a bad one is explained."""

import json
import random

import pytest

from app.server.core.errors import StartupError
from app.server.extras.mcp.config import Entry, read_entries

# Whatever could be taken for a comment, a string's end or a trailing comma.
PIECES = ["//", "/*", "*/", '"', "\\", ",]", ", }", "'", "\n", "\u2028", "é", "牛", "a", "$", "{"]
GAPS = [
    "",
    "",
    " ",
    "\r\n",
    "\t",
    '// "a, ] /*\n',
    "// C:\\\r\n",
    '/* ", } //\n*/',
    "/**/",
    "/* * **/",
]
ODD = [None, True, 0, 1.5, "", "x", "${NO_SUCH}", "\0", "\ud800", [], [[]], ["x"], {}, {"x": {}}]


def text(chance):
    return "".join(chance.choices(PIECES, k=chance.randint(0, 5))).replace("${", "$ {")


def servers(chance):
    def server():
        names = [f"t{text(chance)}t" for _ in range(chance.randint(0, 2))]
        values = {text(chance): text(chance) for _ in range(chance.randint(0, 2))}
        program = {"command": "run", "args": [text(chance), text(chance)], "env": values}
        remote = {"url": f"http://localhost/{text(chance)}x", "headers": values}
        return chance.choice([program, remote]) | {"disabledTools": names, "needsApproval": names}

    return {text(chance): server() for _ in range(chance.randint(0, 3))}


def written(value, chance):
    """As JSON, with comments, white space and trailing commas wherever they may be."""
    if isinstance(value, dict):
        ends = "{}"
        items = [f"{written(k, chance)}:{written(v, chance)}" for k, v in value.items()]
    elif isinstance(value, list):
        ends, items = "[]", [written(item, chance) for item in value]
    else:
        ends, items = None, json.dumps(value, ensure_ascii=chance.random() < 0.5)
    if ends:
        last = chance.choice(["", ","]) if items else ""
        items = ends[0] + ",".join(items) + last + chance.choice(GAPS) + ends[1]
    return chance.choice(GAPS) + items + chance.choice(GAPS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mcp.json"


def test_a_good_file_gives_every_value_back(path):
    for seed in range(300):
        chance = random.Random(seed)
        given = servers(chance)
        source = written({chance.choice(["mcpServers", "servers"]): given}, chance)
        path.write_bytes(source.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
        entries = read_entries(path).items()
        found = {name: e.model_dump(by_alias=True, exclude_unset=True) for name, e in entries}
        unused = {"command": "", "url": ""}
        assert found == {name: unused | fields for name, fields in given.items()}, seed


def test_a_damaged_file_is_read_or_explained(path):
    refused = 0
    for seed in range(300):
        chance = random.Random(seed)
        data = bytearray(written({"servers": servers(chance)}, chance).encode())
        place = chance.randrange(len(data))
        data[place : place + chance.choice([0, 1, 9, 999])] = chance.choice(
            [b"", b"\xff", b"\0", text(chance).encode()]
        )
        path.write_bytes(data)
        try:
            read_entries(path)
        except StartupError as error:
            assert "mcp.json" in str(error), seed
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("field", [field.alias for field in Entry.model_fields.values()])
def test_a_field_of_any_type_is_read_or_explained(path, field):
    for value in ODD:
        path.write_text(json.dumps({"servers": {"shop": {"command": "run", field: value}}}))
        try:
            assert set(read_entries(path)) == (
                set() if (field, value) == ("disabled", True) else {"shop"}
            )
        except StartupError as error:
            assert "at shop" in str(error), value
