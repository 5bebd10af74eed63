"""Plays a conversation on both sides, and says where they differ.

Not compared: ids, the order of things within a turn that may happen at once, the wording of a
denial, the form of a question, and the tools that the memory extra adds.
"""

import difflib
import json
import re
from collections import defaultdict

from tests.faithful import agent_files
from tests.faithful.project.oracle import Ask
from tests.faithful.sites import offers_memory
from tests.harness import new_id

OPTIONS = ["model", "tool_choice", "parallel_tool_calls", "response_format", "text"]
OPTIONS += ["temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens"]
IDS = [r"\bcall_[0-9a-f]{12}\b", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"]
DENIAL = re.compile("denied|rejected|not approved|CONFIRMATION_FAILED", re.I)
MEMORY_TOOLS = {"remember", "recall"}


def differences(site, agent, turns, served_turns=None):
    """{aspect: diff} of the first turn that differs. `served_turns` is for testing this test."""
    ignored = [*IDS, *agent_files.constants(site.framework, agent).get("IGNORE", [])]
    prefix = new_id()
    expected = list(_play(site.bare_chat, agent, turns, prefix))
    served = _play(site.chat, agent, served_turns or turns, prefix)
    for number, (bare, server) in enumerate(zip(expected, served, strict=True), 1):
        _excuse(bare, server)
        diffs = {name: _diff(bare[name], server[name], ignored, number) for name in bare}
        if diffs["error"]:
            return {"error": f"turn {number}: {server['error'][0] or 'the server did not fail'}"}
        if found := {name: diff for name, diff in diffs.items() if diff}:
            return found
    return {}


def _play(open_chat, agent, turns, prefix):
    chats, denials = {}, defaultdict(list)
    for turn in turns:
        key = turn.user, turn.session
        if key not in chats:
            chats[key] = open_chat(agent, turn.user, f"{prefix}-{turn.session}")
        chat = chats[key]
        if not isinstance(turn, Ask):
            decided = ((pause, turn.decide(pause)) for pause in chat.pauses)
            denials[key] += [pause | answer for pause, answer in decided if not answer["approved"]]
        ending = chat.play(turn)
        yield {
            "requests": [_request(question, denials[key]) for question in chat.questions],
            "runs": chat.runs,
            "pauses": [_pause(pause) for pause in ending.get("pauses", ())],
            "output": [ending.get("output")],
            "error": [ending.get("error")],
        }


def _pause(pause):
    return "question" if pause.get("kind") == "question" else [pause["tool"], pause["arguments"]]


def _request(question, denials):
    """A result is filed with its call, which leaves no use for ids."""
    messages, waiting = [], defaultdict(list)
    for message in question.messages:
        if message.role == "tool" and waiting[message.call_id]:
            call = waiting[message.call_id].pop(0)
            call["result"] = _result(call, message.text, denials)
            continue
        calls = [{"tool": call.tool, "arguments": call.arguments} for call in message.calls]
        for call, entry in zip(message.calls, calls, strict=True):
            waiting[call.id].append(entry)
        messages.append({message.role: message.text} | ({"calls": calls} if calls else {}))
    tools = [tool.get("function", tool) for tool in question.body.get("tools") or ()]
    options = {name: question.body[name] for name in OPTIONS if name in question.body}
    return {"messages": messages, "options": options, "tools": tools}


def _result(call, text, denials):
    denied = [
        d
        for d in denials
        if (d.get("tool"), d.get("arguments")) == (call["tool"], call["arguments"])
    ]
    told = [d["reason"] for d in denied if d.get("reason") and d["reason"] in text]
    if told or (denied and DENIAL.search(text)):
        given = [d["reason"] for d in denied if d.get("reason")]
        return {"denied": True, "reason lost": bool(given and not told)}
    return text


def _excuse(bare, server):
    """Allow for what the server adds on purpose."""
    for request in bare["requests"]:
        for call in (call for message in request["messages"] for call in message.get("calls", ())):
            if isinstance(call.get("result"), dict):
                call["result"]["reason lost"] = False  # not every framework can pass one on
    if offers_memory():
        own = [tool for request in bare["requests"] for tool in request["tools"]]
        for request in server["requests"]:
            tools = request["tools"]
            request["tools"] = [t for t in tools if t in own or t.get("name") not in MEMORY_TOOLS]
        for request in *bare["requests"], *server["requests"]:
            if not request["tools"]:  # some clients send this once there is any tool
                request["options"].pop("tool_choice", None)


def _diff(bare, server, ignored, number):
    def lines(values):
        texts = [json.dumps(v, indent=1, sort_keys=True, ensure_ascii=False) for v in values]
        for pattern in ignored:
            texts = [re.sub(pattern, "<varies>", text) for text in texts]
        return "\n".join(sorted(texts)).splitlines()

    names = f"bare, turn {number}", f"server, turn {number}"
    return "\n".join(difflib.unified_diff(lines(bare), lines(server), *names, n=8, lineterm=""))
