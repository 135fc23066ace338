"""Tying voices to faces, and giving the speech that no face shows to whoever's voice it is.

Lips say whose voice some windows of sound hold. All other speech is cut into pieces, which are
grouped with those known voices and with each other.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from asdcli.core import spans
from asdcli.core.records import ScoredTrack, sigmoid
from asdcli.people.grouping import Doubts, group

_REACH = 0.64  # seconds of sound on each side of a window's centre
_SURE = 0.8  # a turn that reaches this score needs no help from the voice
_SILENT, _DOUBTFUL = 0.1, 0.25  # mean scores under which a face surely, or probably, says nothing
_PAUSE, _PIECE, _SHORTEST = 0.3, 1.2, 0.12  # seconds
_NEW_VOICE = 2.5  # seconds of speech that make a person of a voice that is never seen

# Mean similarities between windows, set on conversations that were cut from held-out people.
SAME_VOICE, _LIKELY_VOICE = 0.28, 0.2
_STILL_LIPS = 0.15  # taken from the similarity to someone who is in view and silent
_STEEPNESS = 12  # from a similarity to the log-odds of one speaker
_NUDGE = 1.5  # the most by which a voice moves a doubtful frame's logit


@dataclass(frozen=True, slots=True, eq=False)
class Speaker:
    tracks: list[ScoredTrack]  # none if they are never seen
    heard: np.ndarray  # (N, 3) start, end and confidence of the speech that their voice alone tells
    picture: bool = False  # a photograph or a poster


class Voices:
    """One video's speech. All times are on the video's clock."""

    def __init__(
        self,
        times: np.ndarray,
        vectors: np.ndarray,
        speech: np.ndarray,
        tracks: Sequence[ScoredTrack],
        threshold: float,
    ) -> None:
        seen = {track.id: _seen(track, threshold) for track in tracks}
        anyone, several = (spans.union(*seen.values(), times=n) for n in (1, 2))
        self._unseen = spans.subtract(spans.bridge(speech, _PAUSE), anyone)
        windows = times[:, None] + [-_REACH, _REACH]
        spoken = spans.covered(windows, spans.union(speech, anyone))
        usable = np.flatnonzero((spoken > 0.3) & (spans.covered(windows, several) < 0.2 * spoken))
        usable = usable[np.argsort(times[usable], kind="stable")]
        self._times, self._vectors = times[usable], vectors[usable]
        windows, spoken = windows[usable], spoken[usable]
        # The windows in which each track alone is seen to speak.
        self._windows: dict[str, np.ndarray] = {}
        for track in tracks:
            near = np.arange(*np.searchsorted(self._times, track.times[[0, -1]]))
            own = spans.covered(windows[near], seen[track.id]) > 0.7 * spoken[near]
            self._windows[track.id] = near[own]

    def of_tracks(self) -> dict[str, np.ndarray]:
        return {id: self._mean(rows) for id, rows in self._windows.items() if len(rows)}

    def speakers(self, people: list[list[ScoredTrack]]) -> list[Speaker]:
        """The same people with what was only heard of them, and then those never seen."""
        pieces, rows = self._pieces()
        known = [np.concatenate([self._windows[track.id] for track in own]) for own in people]
        scores = _scores_during(pieces, people)
        heard = np.array([self._mean(own) for own in rows + known], np.float32)
        weights = np.append(spans.lengths(pieces), [0.6 * len(own) for own in known])
        starts = np.append(pieces[:, 0], [self._times[own[0]] if len(own) else 0 for own in known])
        silent = np.array([pair for pair, score in scores.items() if score < _SILENT], int)
        pairs = silent.reshape(-1, 2) + np.array([0, len(pieces)])
        groups = _voices(heard, weights, starts, pairs, len(pieces))

        found: dict[int, np.ndarray] = {}
        by_piece: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for (piece, person), score in scores.items():
            by_piece[piece] += [] if len(known[person]) else [(person, score)]
        for members in groups:
            own = members[members < len(pieces)]
            if members[-1] >= len(pieces):
                owner = int(members[-1]) - len(pieces)
            elif weights[own].sum() >= _NEW_VOICE:
                # A face whose lips cannot be read has no known voice, but is not clearly silent.
                shares: dict[int, float] = defaultdict(float)
                for piece in own.tolist():
                    for person, score in by_piece[piece]:
                        shares[person] += score * weights[piece] / weights[own].sum()
                likely = [p for p in shares if shares[p] >= _DOUBTFUL and p not in found]
                owner = max(likely, key=shares.__getitem__, default=len(people) + len(found))
            else:
                continue
            alike = heard[own] @ np.average(heard[members], 0, weights[members])
            found[owner] = _joined(pieces[own], sigmoid(_STEEPNESS * (alike - _LIKELY_VOICE)))
        seen = [Speaker(own, found.pop(n, np.empty((0, 3)))) for n, own in enumerate(people)]
        return seen + [Speaker([], own) for own in sorted(found.values(), key=lambda h: h[0, 0])]

    def _pieces(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Short spans of the speech that no face surely shows, and the windows of each."""
        pieces, rows = [], []
        for start, end in spans.at_least(self._unseen, _SHORTEST).tolist():
            edges = np.linspace(start, end, int(np.ceil((end - start) / _PIECE)) + 1)
            for piece in pairwise(edges):
                middle, reach = np.mean(piece), max(np.ptp(piece) / 2, _REACH / 2)
                first, stop = np.searchsorted(self._times, [middle - reach, middle + reach])
                if first < stop:
                    pieces.append(piece)
                    rows.append(np.arange(first, stop))
        return spans.as_array(pieces), rows

    def _mean(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[rows].sum(0, np.float32) / max(len(rows), 1)


def settled(speakers: list[Speaker], threshold: float) -> list[ScoredTrack]:
    """Everyone's tracks, with doubtful frames moved toward whoever's voice is heard in them."""
    voiced = spans.union(*(one.heard[:, :2] for one in speakers if one.tracks))
    edges, tracks = voiced.ravel(), []
    for speaker in speakers:
        for track in speaker.tracks:
            own = np.searchsorted(speaker.heard[:, :2].ravel(), track.times, "right") % 2
            anyone = np.searchsorted(edges, track.times, "right") % 2
            doubt = 4 * track.scores * (1 - track.scores)
            odds = np.exp(_NUDGE * doubt * (2 * own - anyone))
            scores = (track.scores * odds / (1 + track.scores * (odds - 1))).astype(np.float32)
            tracks.append(replace(track, scores=scores, speaking=scores >= threshold))
    return tracks


def _seen(track: ScoredTrack, threshold: float) -> np.ndarray:
    speaking = spans.hysteresis(track.scores, _SURE, threshold)
    return spans.bridge(spans.union(spans.row_spans(track.times)[speaking]), _PAUSE)


def _scores_during(
    pieces: np.ndarray, people: list[list[ScoredTrack]]
) -> dict[tuple[int, int], float]:
    """By piece and person, the mean score of whoever is in view at the piece's middle."""
    middles, scores = pieces.mean(1), {}
    for person, tracks in enumerate(people):
        for track in tracks:
            for piece in range(*np.searchsorted(middles, track.times[[0, -1]])):
                first, stop = np.searchsorted(track.times, pieces[piece])
                if first < stop:
                    scores[piece, person] = float(track.scores[first:stop].mean())
    return scores


def _voices(
    vectors: np.ndarray, weights: np.ndarray, starts: np.ndarray, silent: np.ndarray, pieces: int
) -> list[np.ndarray]:
    """Groups of rows, which are pieces and then people. No group has two people."""
    order = np.argsort(starts, kind="stable")
    groups = [np.array([row]) for row in order if weights[row]]
    # Clear voices form first. What is left over may then join one that it is only fairly like.
    for same, formed in ((SAME_VOICE, np.inf), (_LIKELY_VOICE, _NEW_VOICE)):
        if not groups:
            break
        places = np.full(len(vectors), -1)
        for place, own in enumerate(groups):
            places[own] = place
        totals = np.array([weights[own].sum() for own in groups])
        means = np.array([weights[own] @ vectors[own] for own in groups]) / totals[:, None]
        pairs = silent[(places[silent] >= 0).all(1)]
        shares = (weights[pairs] / totals[places[pairs]]).prod(1)
        distinct = np.array([own[-1] >= pieces for own in groups]) | (totals >= formed)
        found = group(means, same, Doubts(places[pairs], _STILL_LIPS * shares), totals, distinct)
        groups = [np.sort(np.concatenate([groups[n] for n in own])) for own in found]
    return groups


def _joined(pieces: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Pieces that meet, as one span with their mean confidence."""
    whole, seconds = spans.union(pieces), spans.lengths(pieces)
    places = np.searchsorted(whole[:, 1], pieces.mean(1))
    means = np.bincount(places, confidence * seconds) / np.bincount(places, seconds)
    return np.column_stack([whole, means])
