"""Kinds of schema that MCP servers list and providers refuse, each with arguments that fit it."""

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def having(**properties):
    return {"type": "object", "properties": properties}


def action(name, **properties):
    return having(action={"const": name}, **properties) | {"required": ["action", *properties]}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


LISTS = {"type": "array", "items": TEXT}
TREE = having(name=TEXT, children={"type": "array", "items": ref("Tree")})
ODD = {
    "no_items": (having(tags={"type": "array"}), {"tags": [1, "a", [2], {"b": None}]}),
    "top_any_of": (
        having(id=NUMBER, name=TEXT) | {"anyOf": [{"required": ["id"]}, {"required": ["name"]}]},
        {"name": "a"},
    ),
    "top_one_of": (
        {"type": "object", "oneOf": [action("get", id=NUMBER), action("find", id=TEXT, q=TEXT)]},
        {"action": "find", "id": "a", "q": "b"},
    ),
    "top_all_of": (
        {"type": "object", "allOf": [ref("A"), having(b=TEXT)], "$defs": {"A": having(a=NUMBER)}},
        {"a": 1, "b": "c"},
    ),
    "top_not": (having(a=TEXT) | {"not": {"required": ["b"]}}, {"a": "c"}),
    "recursive": (
        having(tree=ref("Tree")) | {"$defs": {"Tree": TREE}},
        {"tree": {"children": [{"children": [{"name": "a"}]}]}},
    ),
    "pointer": (having(a=LISTS, b={"$ref": "#/properties/a"}, c={"$ref": "#"}), {"b": ["c"]}),
    "dangling": (having(a=ref("Lost"), b={"$ref": "urn:elsewhere"}), {"a": {"b": 1}}),
    "lookaround": (having(to=TEXT | {"pattern": r"^(?!\.)\S+$", "format": "email"}), {"to": "a@b"}),
    "tuples": (
        having(
            old={"type": "array", "items": [NUMBER, TEXT]},
            new={"type": "array", "prefixItems": [NUMBER, NUMBER]},
        ),
        {"old": [1, "a"], "new": [1, 2]},
    ),
    "draft_4": (
        having(n=NUMBER | {"minimum": 0, "exclusiveMinimum": True, "required": True}),
        {"n": 1},
    ),
    "enums": (
        having(a=NUMBER | {"enum": [1, 2]}, b={"enum": ["", "x"]}, c={"enum": ["x", 1, None]}),
        {"a": 2, "b": "", "c": None},
    ),
    "type_lists": (
        having(
            a={"type": ["array", "null"]},
            b=having(c=TEXT) | {"type": ["object", "string"]},
            d={"type": "array", "items": {"anyOf": [LISTS, NULL]}},
            e={"type": "array", "items": {"type": "array", "items": {"type": ["number", "null"]}}},
            f=TEXT | {"nullable": True},
        ),
        {"a": None, "b": "c", "d": [["a"], None], "e": [[1.5, None]], "f": None},
    ),
    "untyped": (
        having(a={}, b=True, c={"type": "any"}, d={"type": "int"}, e={"type": "object"}),
        {"a": 1, "b": [1], "c": {"d": 1}, "d": 1, "e": {"f": 1}},
    ),
    "undefined": (
        having(rows={"type": "array", "items": {"type": "object", "required": ["id"]}}),
        {"rows": [{"id": 1}]},
    ),
    "names": (having(**{"$filter": TEXT, "ids[]": LISTS, "a": having(**{"$ref": TEXT})}), {}),
    "maps": (
        having(
            a={"type": "object", "additionalProperties": {"type": "array"}, "propertyNames": {}}
        ),
        {"a": {"b": [1]}},
    ),
}
