"""The demo's replies. They are built only from what the framework sent, so recall is real."""

import re

from app.demo.conversation import Call, Message, Question

COMMANDS = [
    (r"(?:add (?:a )?note|note|remember)\b:?\s*(?P<text>.+)", "add_note"),
    (r"(?:clear|delete).*notes", "clear_notes"),
    (r".*\bnotes\b", "list_notes"),
    (r"who ?am ?i", "whoami"),
]
HINT = 'Try "remember: buy milk", "list notes", "who am I" or "clear notes".'


async def demo_script(question: Question) -> Message:
    *earlier, prompt = question.texts("user") or [""]
    last = question.messages[-1]
    if last.role == "tool":
        return Message("assistant", f"(scripted demo model) The tool answered: {last.text}")
    for pattern, tool in COMMANDS:
        if tool in question.tools and (found := re.match(pattern, prompt.strip(), re.I | re.S)):
            return Message("assistant", calls=[Call(tool, found.groupdict())])
    recall = "This is your first message."
    if earlier:
        recall = f'I can see {len(earlier)} earlier from you; the first was "{earlier[0][:200]}".'
    hint = f" {HINT}" if "add_note" in question.tools else ""
    return Message("assistant", f"I am a scripted demo model, not an AI. {recall}{hint}")
