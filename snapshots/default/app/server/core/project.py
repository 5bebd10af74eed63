"""The answers that the code needs."""

from dataclasses import dataclass

from .environment import source_of, variable


@dataclass(frozen=True)
class Project:
    name: str = "agent"
    model: str = ""
    framework: str = ""
    provider: str = "openai"
    durable: bool = False
    guest: bool = False
    """Whether it was added to a repository that has its own agent, files and `.env`."""

    @property
    def model_name(self) -> str:
        return variable(source_of("AGENT_MODEL")).strip() or self.model
