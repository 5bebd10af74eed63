"""Random chats through each protocol, with so few words that many are twins.

The right answer is simple. The agent has heard the prompts that the client shows, none of them from
another customer. It has its state unless that was deleted. Nothing that is sent again runs again.
"""

import random

import pytest

from app.server.stores.contract import Key
from app.server.web.auth import LOCAL_USER
from tests.conversations.talking import (
    Chained,
    Chat,
    Items,
    NamedChat,
    Tasks,
    Thread,
    Worded,
    talking,
)


class Walk:
    def __init__(self, http, kind, chance):
        self.http, self.agent, self.chance = http, http.agent, chance
        self.chats = [kind(http, rules, chance.random() < 0.5) for rules in ("cy", "cy", "dee")]
        self.deleted, self.approved = set(), 0

    async def say(self, chat, prompt=None, index=None):
        prompt, runs = prompt or self.chance.choice("aab"), self.agent.runs
        before = chat.exchanges[:index]
        await (chat.say(prompt) if index is None else chat.edit(index, prompt))
        assert (self.agent.heard, self.agent.runs) == (chat.prompts, runs + 1)
        assert {rules for _, rules in self.agent.state} <= {chat.rules, None}
        if self.agent.imported:
            assert any(each.session in self.deleted for each in before)

    async def edit(self, chat):
        if chat.rewinds and chat.exchanges:
            await self.say(chat, index=self.chance.randrange(len(chat.exchanges)))

    async def regenerate(self, chat):
        if chat.rewinds and chat.exchanges:
            await self.say(chat, chat.prompts[-1], len(chat.exchanges) - 1)
            if chat.prompts[-1] == "pay":
                await self.approve(chat)

    async def pay(self, chat):
        if chat.pays:
            await self.say(chat, "pay")
            await self.chance.choice([self.approve, self.regenerate][: 1 + chat.rewinds])(chat)

    async def approve(self, chat):
        await chat.approve()
        self.approved += 1
        assert self.agent.heard == chat.prompts

    async def retry(self, chat):
        if chat.retries and chat.exchanges and chat.exchanges[-1].session not in self.deleted:
            runs = self.agent.runs
            reply = await chat.retry()
            assert (reply.status_code, self.agent.runs) == (200, runs), reply.text

    async def delete(self, chat):
        if chat.exchanges:
            self.deleted.add(name := chat.exchanges[-1].session)
            await self.http.server.turns.delete(Key(LOCAL_USER, name))
            if isinstance(chat, Chained | Tasks):  # only the server had its history
                chat.exchanges, chat.name = [], f"{chat.name}+"


STEPS = [Walk.say] * 6 + [Walk.retry] * 4 + [Walk.edit, Walk.regenerate, Walk.pay] * 2
STEPS += [Walk.delete]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [Chat, NamedChat, Items, Worded, Chained, Thread, Tasks])
async def test_each_chat_gets_its_own_history_and_nothing_runs_twice(kind, seed):
    chance = random.Random(seed)
    async with talking(checkpoint_turns=100) as http:
        walk = Walk(http, kind, chance)
        for step in chance.choices(STEPS, k=40):
            chat = chance.choice(walk.chats)
            print(step.__name__, chat.name, chat.prompts)
            await step(walk, chat)
            assert walk.agent.paid == walk.approved
