"""Sample files, and the ones that a model was sent, read as strictly as its provider does."""

import base64
import os
import re

from app.server.core.files import File
from tests.harness import Call

DOCUMENT_NAME = re.compile(r"[A-Za-z0-9()\[\]-]+( [A-Za-z0-9()\[\]-]+)*")
FRENCH = "Nom;Ville;Prix\r\nHélène;Besançon;12,50 €\r\nFrançois;Orléans;déjà payé à Noël\r\n"
RUSSIAN = "Имя;Город;Цена\r\nЕлена;Москва;1250\r\nФёдор;Новосибирск;уже оплачено\r\n"


def png(size=64):
    return b"\x89PNG\r\n\x1a\n" + os.urandom(size)


def pdf():
    return b"%PDF-1.7\n" + os.urandom(64)


def upload(name, data, media_type=None):
    return {"name": name, "media_type": media_type, "data": base64.b64encode(data).decode()}


def exporting(name, data, tell=True):
    """A call that makes the probe agent attach this file."""
    return Call("export", {"name": name, "hexadecimal": data.hex(), "tell": tell})


def as_prompt(text, *uploads):
    """What the model reads of a prompt with these files."""
    files = (File.decode(u["name"], u["media_type"], u["data"]) for u in uploads)
    return "\n\n".join(filter(None, [text, *(file.text for file in files)]))


def received(question):
    """(media type, bytes) of each file in a request."""
    body, found = question.body, []
    for message in body.get("messages") or body.get("input") or body["contents"]:
        parts = message.get("content") or message.get("parts") or ()
        for part in () if isinstance(parts, str) else parts:
            if file := _file(part):
                assert message["role"] == "user"
                found.append((file[0], base64.b64decode(file[1], validate=True)))
    return found


def _file(part):
    match part:
        case {"type": "image_url", "image_url": {"url": url}} | {
            "type": "input_image",
            "image_url": str(url),
            "detail": _,
        }:
            return re.fullmatch(r"data:(image/\w+);base64,(.+)", url).groups()
        case {"type": "file", "file": {"filename": _, "file_data": url}} | {
            "type": "input_file",
            "filename": _,
            "file_data": url,
        }:
            return re.fullmatch(r"data:(application/pdf);base64,(.+)", url).groups()
        case {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}:
            assert kind == ("document" if media_type == "application/pdf" else "image")
            return media_type, data
        case {"image": {"format": kind, "source": {"bytes": data}}}:
            return f"image/{kind}", data
        case {"document": {"format": "pdf", "name": name, "source": {"bytes": data}}}:
            assert DOCUMENT_NAME.fullmatch(name)
            return "application/pdf", data
        case {"inlineData": {"mimeType": media_type, "data": data}}:
            return media_type, data
    return None
