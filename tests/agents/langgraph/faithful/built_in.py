"""LangChain's own middleware: PII rules, a to-do list and summaries."""

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, SummarizationMiddleware, TodoListMiddleware

from app.model import get_model
from app.oracle import Ask, Call


def build_agent():
    middleware = [
        PIIMiddleware("email", apply_to_output=True),
        PIIMiddleware("key", detector=r"sk-\w+", strategy="block"),
        TodoListMiddleware(),
        SummarizationMiddleware(get_model(), trigger=("messages", 7), keep=("messages", 2)),
    ]
    return create_agent(get_model(), middleware=middleware)


CONVERSATION = [
    Ask("I am ana@example.com", "Write to help@example.com."),
    Ask(
        "Plan",
        Call("write_todos", {"todos": [{"content": "Pack", "status": "pending"}]}),
        "Planned.",
    ),
    Ask("Go on", "They planned a trip.", "Packed."),
    Ask("Use sk-123", fails="guardrail_tripped"),
]
