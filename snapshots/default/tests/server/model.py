# mypy: ignore-errors
"""A model that follows a script and records what it is sent."""

import asyncio
import secrets

from .subject import Call, Message, Question, RefusalError, answer

__all__ = ["Call", "Model", "RefusalError"]


class Model:
    def __init__(self):
        self.questions: list[Question] = []
        """Every request so far, oldest first."""
        self.answer = lambda: f"answer-{secrets.token_hex(6)}"
        """Gives the text when no step is left. Replace it if your agent needs certain values or a stop word."""
        self.prefix = ""
        """Starts each prompt. Set it if your code routes on the prompt's words."""
        self._scripts = {}

    def script(self, *steps):
        """Returns a new prompt, whose model calls take these steps in turn.

        A step is text, a `Call` of a tool, a whole `Message`, or a `RefusalError` for the provider to answer with.
        It may also be a function that makes one of the first three from the request.
        Where the agent asks for structured output, text that is not JSON goes into a made-up value.
        """
        prompt = f"{self.prefix}prompt-{secrets.token_hex(6)}"
        self._scripts[prompt] = list(steps)
        return prompt

    def asked(self, prompt):
        """The requests of the turn that had this prompt."""
        return [question for question in self.questions if self._newest(question) == prompt]

    def prompts_seen(self, prompt):
        """The prompts that the model saw in this prompt's turn, in order and with any repeats.

        In a team some agents see less than others, so this is the fullest request's list.
        """
        assert self.asked(prompt), (
            "no model call had the prompt: does `model.prefix` suit the agent?"
        )
        return max(map(self._prompts, self.asked(prompt)), key=len)

    def _prompts(self, question):
        # An agent may quote a prompt within a message of its own.
        text = " ".join(message.text for message in question.messages if message.role != "system")
        starts = (f"{self.prefix}prompt-{piece[:12]}" for piece in text.split("prompt-")[1:])
        return [prompt for prompt in starts if prompt in self._scripts]

    def _newest(self, question):
        return next(reversed(self._prompts(question)), None)

    async def __call__(self, question):
        if question.messages[-1].text.startswith("Summarise the conversation"):
            return Message("assistant", "Nothing of note.")  # the extra `summaries` asks this
        self.questions.append(question)
        await asyncio.sleep(0.01)  # so that turns sent together do overlap
        steps = self._scripts.get(self._newest(question))
        if steps and isinstance(steps[0], RefusalError):
            raise steps[0]  # and it stays, for a client that tries again
        step = steps.pop(0) if steps else self.answer()
        step = step(question) if callable(step) else step
        if isinstance(step, Call):
            return Message("assistant", calls=[step])
        return step if isinstance(step, Message) else answer(question, step)
