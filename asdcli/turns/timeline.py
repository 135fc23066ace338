"""Everyone's turns in one run, with overlaps and speech from off screen."""

from dataclasses import dataclass, replace

import numpy as np

from asdcli.core import spans
from asdcli.core.clock import Offsets
from asdcli.people.roster import OFF_SCREEN, Person, load_people
from asdcli.runs.run import Run
from asdcli.turns.finding import find_turns, find_visible
from asdcli.turns.heard import load_voice
from asdcli.turns.options import TURNS, TurnOptions

SPEAKING, SILENT, NOT_VISIBLE = "speaking", "silent", "not visible"

_MIN_OFF_SCREEN = 0.5  # seconds; less is mostly the edge of a visible person's turn


@dataclass(frozen=True, slots=True, eq=False)
class Tier:
    """One person, or all who speak unseen. Spans are (N, 2) seconds, in order and apart."""

    id: str
    name: str
    turns: np.ndarray
    visible: np.ndarray
    person: Person | None  # None: off screen


@dataclass(frozen=True, slots=True, eq=False)
class Timeline:
    run: Run
    tiers: list[Tier]  # people by first appearance, then off-screen speech if there is any
    overlaps: np.ndarray  # where two or more speak

    @property
    def people(self) -> list[Tier]:
        return [tier for tier in self.tiers if tier.person]

    def turns(self) -> list[tuple[float, float, Tier]]:
        """Everyone's turns, by start."""
        turns = [(start, end, tier) for tier in self.tiers for start, end in tier.turns.tolist()]
        return sorted(turns, key=lambda turn: turn[:2])

    def overlap(self, tier: Tier) -> float:
        """Seconds for which someone else speaks too."""
        return spans.total(spans.intersect(tier.turns, self.overlaps))

    def as_heard(self) -> "Timeline":
        """On the sound's clock, for whoever listens to the source beside these turns."""
        offsets, tiers = self.run.offsets(), []
        if offsets.extremes() == (0, 0):
            return self
        whole = [(0, self.run.manifest.span[1])]
        for tier in self.tiers:
            turns, visible = (
                spans.intersect(_heard(own, tier, offsets), whole)
                for own in (tier.turns, tier.visible)
            )
            tiers.append(replace(tier, turns=turns, visible=visible))
        return Timeline(
            self.run, tiers, spans.union(*(t.turns for t in tiers if t.person), times=2)
        )

    def states(self, tier: Tier) -> list[tuple[float, float, str]]:
        """What is known of a person, in order. Time that was never decoded has no state."""
        known = {SPEAKING: tier.turns}
        if tier.person:
            read = spans.subtract([self.run.manifest.span], self.run.manifest.missing)
            known[SILENT] = spans.subtract(tier.visible, tier.turns)
            known[NOT_VISIBLE] = spans.subtract(read, spans.union(tier.visible, tier.turns))
        return sorted((a, b, state) for state, own in known.items() for a, b in own.tolist())


def _heard(seen: np.ndarray, tier: Tier, offsets: Offsets) -> np.ndarray:
    return offsets.of(*(t.id for t in tier.person.tracks) if tier.person else ()).heard(seen)


def load_timeline(run: Run, options: TurnOptions = TURNS) -> Timeline:
    whole = [run.manifest.span]
    tiers = []
    for person in load_people(run):
        turns, visible = find_turns(person, options), find_visible(person)
        turns_read, visible = spans.intersect(turns, whole), spans.intersect(visible, whole)
        tiers.append(Tier(person.id, person.name, turns_read, visible, person))
    seen = [tier.turns for tier in tiers]
    voice = spans.intersect(spans.bridge(load_voice(run), options.min_pause), whole)
    unseen = spans.subtract(voice, spans.union(*seen))
    if len(unseen := spans.at_least(unseen, max(options.min_turn, _MIN_OFF_SCREEN))):
        tiers.append(Tier(OFF_SCREEN, OFF_SCREEN, unseen, spans.union(), None))
    return Timeline(run, tiers, spans.union(*seen, times=2))
