"""The demo's replies. They are built only from what the framework sent, so recall is real."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from .conversation import Call, Message, Question
from .structured import answer

COMMANDS = [
    (r"(?:add (?:a )?note|note|remember)\b:?\s*(?P<text>.+)", "add_note"),
    (r"(?:clear|delete).*notes", "clear_notes"),
    (r".*\bnotes\b", "list_notes"),
    (r"who ?am ?i", "whoami"),
]
CALL = re.compile(r"call (\w+) *(\{.*\})?", re.I | re.S)
FILE = re.compile(r'(?:\[Attached file |<file name=)(".*?")')
SUMMARY = "A summary of the earlier part"
HINT = 'Try "remember: buy milk", "list notes", "who am I" or "clear notes".'


async def demo_script(question: Question) -> Message:
    reply = _reply(question)
    if reply.calls:
        return reply
    return replace(answer(question, reply.text), signature=reply.signature, thinks=reply.thinks)


def _reply(question: Question) -> Message:
    *earlier, prompt = question.texts("user") or [""]
    if prompt.startswith("Summarise the conversation"):
        opening = re.search(r'began with (".*")|^user: (.*)', prompt, re.M)
        first = (opening[1] or json.dumps(opening[2][:200])) if opening else '""'
        return Message("assistant", f"The user began with {first}.")
    last = question.messages[-1]
    if last.role == "tool":
        return Message("assistant", f"(scripted demo model) The tool answered: {last.text}")
    if files := FILE.findall(prompt):
        return Message("assistant", f"(scripted demo model) I was sent {', '.join(files)}.")
    if prompt.strip().lower().startswith("think"):
        text = "(scripted demo model) I thought first. AGENT_SHOW_REASONING=true shows that."
        return Message("assistant", text, signature="ZGVtbw==", thinks=True)
    if (asked := CALL.fullmatch(prompt.strip())) and asked[1] in question.tools:
        with suppress(ValueError):
            return Message("assistant", calls=[Call(asked[1], json.loads(asked[2] or "{}"))])
    for pattern, tool in COMMANDS:
        if tool in question.tools and (found := re.match(pattern, prompt.strip(), re.I | re.S)):
            return Message("assistant", calls=[Call(tool, found.groupdict())])
    recall = "This is your first message."
    if earlier and earlier[0].startswith(SUMMARY):
        recall = f"I can see a summary: {earlier[0].splitlines()[-1]}"
    elif earlier:
        recall = f'I can see {len(earlier)} earlier from you; the first was "{earlier[0][:200]}".'
    hint = f" {HINT}" if "add_note" in question.tools else ""
    return Message("assistant", f"I am a scripted demo model, not an AI. {recall}{hint}")
