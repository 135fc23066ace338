"""Everyone's turns in one run, with overlaps and the speech that is nobody's."""

from dataclasses import dataclass, replace

import numpy as np

from asdcli.core import spans
from asdcli.core.clock import Offsets
from asdcli.people.person import Found, Person
from asdcli.people.roster import OFF_SCREEN, UNKNOWN, Roster
from asdcli.runs.run import HEARD, Run
from asdcli.turns.finding import find_evidence, find_turns, find_visible
from asdcli.turns.options import TURNS, TurnOptions
from asdcli.turns.speech import load_voice

SPEAKING, SILENT, NOT_VISIBLE = "speaking", "silent", "not visible"

_MIN_UNKNOWN = 0.5  # seconds; less is mostly the edge of a visible person's turn


@dataclass(frozen=True, slots=True, eq=False)
class Tier:
    """One person, or the speech that is nobody's. Spans are (N, 2) seconds, in order and apart."""

    id: str
    name: str
    turns: np.ndarray
    visible: np.ndarray
    person: Person | None

    def evidence(self) -> list[tuple[str, float | None]]:
        if self.person:
            return [*find_evidence(self.person, self.turns)]
        return [("heard", None)] * len(self.turns)

    def offsets(self, everyone: Offsets) -> Offsets:
        return everyone.of(*(track.id for track in self.person.tracks) if self.person else ())


@dataclass(frozen=True, slots=True, eq=False)
class Timeline:
    run: Run
    tiers: list[Tier]  # people as `load_people` orders them, then nobody's speech if there is any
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
                spans.intersect(tier.offsets(offsets).heard(own), whole)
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
            quiet, last = spans.subtract(tier.visible, tier.turns), self.tiers[-1]
            # Speech that could not be placed may be theirs, unless the user has said otherwise.
            unplaced = last.turns if last.id == UNKNOWN else ()
            known[UNKNOWN] = spans.intersect(quiet, spans.subtract(unplaced, tier.person.silent))
            known[SILENT] = spans.subtract(quiet, known[UNKNOWN])
            known[NOT_VISIBLE] = spans.subtract(read, spans.union(tier.visible, tier.turns))
        return sorted((a, b, state) for state, own in known.items() for a, b in own.tolist())


def load_timeline(run: Run, options: TurnOptions = TURNS) -> Timeline:
    found = Found.read(run)
    return make_timeline(found, found.roster(), options)


def make_tier(person: Person, run: Run, options: TurnOptions = TURNS) -> Tier:
    found = find_turns(person, options), find_visible(person)
    turns, visible = (spans.intersect(own, [run.manifest.span]) for own in found)
    return Tier(person.id, person.name, turns, visible, person)


def make_timeline(found: Found, roster: Roster, options: TurnOptions = TURNS) -> Timeline:
    tiers = [make_tier(person, found.run, options) for person in found.people(roster)]
    return completed(found.run, tiers, roster, options)


def completed(
    run: Run, people: list[Tier], roster: Roster, options: TurnOptions = TURNS
) -> Timeline:
    """The people's tiers, with their overlaps and the speech that they leave over."""
    tiers, placed, whole = list(people), [tier.turns for tier in people], [run.manifest.span]
    voice = spans.bridge(load_voice(run), options.min_pause)
    left = spans.subtract(voice, spans.union(*placed, roster.unknown.silent))
    left = spans.at_least(spans.intersect(left, whole), max(options.min_turn, _MIN_UNKNOWN))
    if len(left := spans.union(left, roster.unknown.speaking)):
        tiers.append(Tier(name := nobody(run), name, left, spans.union(), None))
    return Timeline(run, tiers, spans.union(*placed, times=2))


def nobody(run: Run) -> str:
    """Runs from before voices were grouped know only that the speaker was not seen."""
    return UNKNOWN if (run.folder / HEARD).exists() else OFF_SCREEN
