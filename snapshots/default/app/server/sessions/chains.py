"""The part of a head that says which snapshots are stored, and what each is made from."""

from collections import Counter

from pydantic import BaseModel, Field

from .notes import Runs, as_runs, in_runs


class Link(BaseModel):
    """Stored snapshots, of which the first may be a delta on an earlier turn's."""

    base: int = 0
    size: int = 0


class Checkpoint(Link):
    """A turn that the next can start from. One of no size has no snapshot, only its transcript."""

    previous: int | None = None
    """The completed turn that this one's exchange began from. Turn 0 is the empty session."""
    paused: bool = False


class Stretch(Link):
    """Snapshots of turns that are checkpoints no more, each a delta on the one before."""

    turns: Runs


class Chains(BaseModel):
    size: int = 0
    checkpoints: dict[int, Checkpoint] = Field(default_factory=lambda: {0: Checkpoint()})
    stretches: dict[int, Stretch] = Field(default_factory=dict)
    """By their last turn: those that checkpoints are built on, or that are set aside."""
    set_aside: list[int] = Field(default_factory=list)
    """Turns whose snapshots were unreadable, and are kept for repair."""

    @property
    def fixed_size(self) -> int:
        """The bytes that dropping every snapshot would leave."""
        links = self.checkpoints | self.stretches
        aside = {turn for last in self.set_aside for turn in self.links(last)}
        return self.size - sum(link.size for turn, link in links.items() if turn not in aside)

    def with_fallbacks(self, turns: set[int]) -> set[int]:
        """A pause whose resume fails falls back to the turn that its exchange began from."""
        paused = (self.checkpoints[turn] for turn in turns if self.checkpoints[turn].paused)
        return turns | {checkpoint.previous or 0 for checkpoint in paused}

    def links(self, turn: int) -> dict[int, Link]:
        """What a turn's snapshot is made from, newest first."""
        found: dict[int, Link] = {}
        while turn and (link := self.stretches.get(turn) or self.checkpoints.get(turn)):
            found[turn], turn = link, link.base
        return found

    def chain(self, turn: int) -> list[int]:
        """The turns whose parts make up this one's snapshot, from the whole one on."""
        chain: list[int] = []
        for last, link in reversed(self.links(turn).items()):
            chain += in_runs(link.turns) if isinstance(link, Stretch) else [last]
        return chain

    def retire(self, turn: int) -> None:
        """It is a checkpoint no more. Its snapshot stays until a `sweep` finds it unused."""
        if (old := self.checkpoints.pop(turn)).size:
            self.stretches[turn] = Stretch(base=old.base, size=old.size, turns=[(turn, turn)])

    def sweep(self) -> list[Stretch]:
        """Takes out and returns the unused stretches. Joins the others, to keep the head small."""
        stretches, unused = self.stretches, []
        uses = Counter(link.base for link in (*self.checkpoints.values(), *stretches.values()))
        uses.update(self.set_aside)
        for last in sorted(stretches, reverse=True):
            if not uses[last]:
                unused.append(stretches.pop(last))
                uses[unused[-1].base] -= 1
        for _, later in sorted(stretches.items()):
            if later.base in stretches and uses[later.base] == 1:
                earlier = stretches.pop(later.base)
                later.turns = as_runs(in_runs(earlier.turns + later.turns))
                later.base, later.size = earlier.base, earlier.size + later.size
        return unused
