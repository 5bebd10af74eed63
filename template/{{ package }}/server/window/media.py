"""Puts images and PDFs into a request, wherever a label stands for one."""

from collections.abc import Mapping

from ..core.files import LABEL
from .messages import Block, Format, Media, Message

OPENING = "[Attached file "
GONE = "[That file can no longer be shown.]"


def with_media(messages: list[Message], shown: Mapping[str, Media], wire: Format) -> list[Message]:
    """Each file goes in once, after its first label."""
    if not any(OPENING in block.text for message in messages for block in message.blocks):
        return messages
    found, seen = [], set()
    for message in messages:
        blocks: list[Block] = []
        for block in message.blocks:
            blocks.append(block)
            if message.role == "user" and OPENING in block.text:
                for label in LABEL.finditer(block.text):
                    if label[1] not in seen:
                        seen.add(label[1])
                        media = shown.get(label[1])
                        takes = media and media.media_type in wire.media_types
                        blocks += [wire.part(label[0])] if block.kind == "result" else []
                        blocks.append(wire.part(media if media and takes else GONE))
        found.append(Message(message.role, blocks, message.raw))
    return found
