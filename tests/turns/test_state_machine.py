"""Cache, queue and commit against a plain model of them, under random interleavings."""

import asyncio
from collections import OrderedDict, defaultdict
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from app.server.sessions.formats import Head, decode
from app.server.stores.contract import Key
from tests.turns.in_process import make_server, settle, start

CACHED, QUEUED, RUNNING = 2, 2, 3
SESSIONS = st.sampled_from("abcde")


class Sessions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner()
        self.server = make_server(
            cache_max_sessions=CACHED, max_queued_turns=QUEUED, max_running_turns=RUNNING
        )
        self.agent = self.server.agent.adapter
        self.numbers = count()
        self.saved = OrderedDict()  # session: committed prompts, least recently used first
        self.queues = defaultdict(list)  # session: (prompt, turn), the running one first

    def do(self, action):
        async def act():
            result = action()
            if asyncio.iscoroutine(result):
                result = await result
            await settle()
            return result

        return self.runner.run(act())

    def use(self, session):
        if session in self.saved:
            self.saved.move_to_end(session)

    def leave(self, session):
        """The running turn has ended, so the next begins or the session may be evicted."""
        self.queues[session].pop(0)
        if self.queues[session]:
            self.use(session)
        else:
            del self.queues[session]
        idle = [name for name in self.saved if name not in self.queues]
        for name in idle[: max(0, len(self.saved) - CACHED)]:
            del self.saved[name]

    @rule(session=SESSIONS)
    def send(self, session):
        prompt = str(next(self.numbers))
        self.agent.endings[prompt] = self.runner.get_loop().create_future()
        turn = self.do(lambda: start(self.server, session, prompt))
        queue = self.queues.get(session, [])
        if len(queue) > QUEUED or (not queue and len(self.queues) == RUNNING):
            assert turn.outcome == "busy"
            return
        if not queue:
            self.use(session)
        self.queues[session].append((prompt, turn))

    @precondition(lambda self: self.queues)
    @rule(
        data=st.data(),
        ending=st.sampled_from(["completed", "completed", "turn_failed", "cancelled"]),
    )
    def end(self, data, ending):
        session = data.draw(st.sampled_from(sorted(self.queues)))
        prompt, turn = self.queues[session][0]
        if ending == "cancelled":
            assert self.do(lambda: self.server.turns.cancel(Key("ana", session)))
        elif ending == "turn_failed":
            self.do(lambda: self.agent.endings[prompt].set_exception(RuntimeError()))
        else:
            self.do(lambda: self.agent.endings[prompt].set_result(None))
            self.saved.setdefault(session, []).append(prompt)
            assert (turn.record.turn, turn.record.text) == (len(self.saved[session]), session)
        assert (turn.done, turn.outcome) == (True, ending)
        self.use(session)  # a failure is written too
        self.leave(session)

    @rule(session=SESSIONS)
    def delete(self, session):
        found = self.do(lambda: self.server.turns.delete(Key("ana", session)))
        assert found == (session in self.saved or session in self.queues)
        self.saved.pop(session, None)
        assert all(turn.outcome == "cancelled" for _, turn in self.queues.pop(session, []))

    @invariant()
    def only_the_first_in_each_queue_runs_and_on_what_was_committed(self):
        expected = {queue[0][0]: self.saved.get(name, []) for name, queue in self.queues.items()}
        assert self.agent.running == expected

    @invariant()
    def the_cache_holds_what_a_true_lru_would(self):
        entries = list(self.server.cache.items())
        held = [(key.session_id, decode(Head, stored.head).turn) for key, stored in entries]
        assert held == [(name, len(prompts)) for name, prompts in self.saved.items()]
        sizes = (len(stored.head) + sum(map(len, stored.parts.values())) for _, stored in entries)
        assert self.server.cache.size == sum(sizes)

    def teardown(self):
        self.runner.close()


TestSessions = Sessions.TestCase
TestSessions.settings = settings(
    max_examples=100, stateful_step_count=60, deadline=None, derandomize=True, database=None
)
