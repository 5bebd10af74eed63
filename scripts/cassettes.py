"""Reads recorded HTTP: the YAML of vcrpy, Pydantic AI, LangChain and Ruby's VCR."""

import base64
import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

SUFFIXES = (".yaml", ".yml", ".yaml.gz", ".yml.gz")


@dataclass(frozen=True)
class Recording:
    url: str
    """With no query, which may hold a key."""
    request: bytes
    status: int
    reply: bytes


class UnreadableError(Exception):
    pass


class Loader(yaml.CSafeLoader):
    """Also takes Ruby's tag for bytes."""


Loader.add_constructor("!binary", lambda _, node: base64.b64decode(node.value))


def find(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.name.endswith(SUFFIXES))


def read(path: Path) -> list[Recording]:
    """Nothing, if the file is YAML of another kind."""
    try:
        return list(_recordings(yaml.load(_unzipped(path.read_bytes()), Loader)))
    except (yaml.YAMLError, OSError, EOFError, LookupError, TypeError, ValueError) as error:
        raise UnreadableError(f"{path} cannot be read as a cassette: {error!r:.200}") from error


def _recordings(cassette: Any) -> Iterator[Recording]:
    if not isinstance(cassette, dict):
        return
    both = cassette.get("interactions") or cassette.get("http_interactions") or ()
    pairs = [(each["request"], each["response"]) for each in both if "request" in each]
    pairs += zip(cassette.get("requests", ()), cassette.get("responses", ()), strict=True)
    for request, response in pairs:
        url = urlsplit(request["uri"])._replace(query="").geturl()
        yield Recording(url, _body(request), response["status"]["code"], _body(response))


def _body(message: dict[str, Any]) -> bytes:
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"], default=str).encode()
    body = message.get("body") or b""
    if isinstance(body, dict):
        body = body.get("string") or base64.b64decode(body.get("base64_string", ""))
    return body.encode() if isinstance(body, str) else _unzipped(body)


def _unzipped(data: bytes) -> bytes:
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
