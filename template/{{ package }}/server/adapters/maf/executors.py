"""The executors of a workflow."""

from collections.abc import Iterator

from agent_framework import Executor, Workflow, WorkflowExecutor


def executors(workflow: Workflow) -> Iterator[Executor]:
    """With those of its sub-workflows."""
    for executor in workflow.get_executors_list():
        yield executor
        if isinstance(executor, WorkflowExecutor):
            yield from executors(executor.workflow)


def is_a(part: object, *names: str) -> bool:
    """By name, since a project need not have the package of orchestrations."""
    return any(base.__name__ in names for base in type(part).__mro__)


def ends_by_condition(executor: Executor) -> bool:
    return is_a(executor, "BaseGroupChatOrchestrator", "HandoffAgentExecutor")
