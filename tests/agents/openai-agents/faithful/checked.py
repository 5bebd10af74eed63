"""The redacting agent with an output guardrail, on a server that holds text back."""

from app.faithful import guardrails, redaction

SETTINGS = {"stream_text": "checked"}


def build_agent():
    return redaction.build_agent().clone(output_guardrails=[guardrails.no_codes])
