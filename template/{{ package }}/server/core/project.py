"""The answers that the code needs."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    name: str = "agent"
    model: str = ""
    framework: str = ""
    provider: str = "openai"
    durable: bool = False

    @property
    def model_name(self) -> str:
        return os.environ.get("AGENT_MODEL", "").strip() or self.model
