"""A run in the formats that other tools read. `FORMATS` lists them."""

import json
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from asdcli.core import spans
from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import AnyPath
from asdcli.formats.annotations import WORDS_TIER
from asdcli.formats.ava import write_labels, write_submission
from asdcli.formats.otio import Cut, Media, otio_text
from asdcli.formats.rttm import rttm_lines
from asdcli.formats.spreadsheets import as_text, write_csv
from asdcli.formats.tiers import Tiers, eaf_text, textgrid_lines
from asdcli.formats.transcripts import srt_lines
from asdcli.formats.webvtt import stamp, vtt_lines
from asdcli.outputs.editing.options import ASPECT, MIN_HOLD
from asdcli.people import load_people
from asdcli.people.person import corrected_rows
from asdcli.runs.outputs import run_output
from asdcli.runs.run import CAPTIONS, WORDS, Run, find_run
from asdcli.turns.options import TURNS, TurnOptions
from asdcli.turns.timeline import NOT_VISIBLE, SILENT, Timeline, load_timeline
from asdcli.turns.words import find_cues, need_words, text_of

FORMAT = "turns"


@dataclass(frozen=True, slots=True)
class Request:
    run: Run
    path: Path  # where the file will be
    turns: TurnOptions
    aspect: str
    min_hold: float

    def seen(self) -> Timeline:
        return load_timeline(self.run, self.turns)

    def heard(self) -> Timeline:
        """For tools in which people listen to the source beside the turns."""
        return self.seen().as_heard()


def export(
    run: Run | AnyPath | None = None,
    *,
    format: str = FORMAT,
    output: AnyPath | None = None,
    aspect: str = ASPECT,
    min_hold: float = MIN_HOLD,
    threshold: float | None = TURNS.threshold,
    hysteresis: float = TURNS.hysteresis,
    min_turn: float = TURNS.min_turn,
    min_pause: float = TURNS.min_pause,
    turns: TurnOptions | None = None,
    force: bool = False,
) -> Path:
    """Write a run for another tool, by default in its folder.

    `aspect` and `min_hold` shape otio's cuts, as they do those of `reframe`.
    """
    turns = TurnOptions(threshold, hysteresis, min_turn, min_pause).unless(turns)
    if (format := format.lower()) not in FORMATS:
        raise UsageError(f"There is no format '{format}'. Use one of: {', '.join(FORMATS)}.")
    run, (name, write) = find_run(run), FORMATS[format]
    path = run.folder / name if output is None else Path(output)
    with run_output(run, path, force) as scratch:
        write(Request(run, path, turns, aspect, min_hold), scratch)
    return path


def _text(lines: Callable[[Request], Iterable[str]]) -> Callable[[Request, Path], None]:
    def write(request: Request, path: Path) -> None:
        # A video's name may hold bytes that are not text.
        with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
            file.writelines(lines(request))

    return write


def _turns(request: Request, path: Path) -> None:
    timeline, rows = request.seen(), []
    for tier in timeline.tiers:
        overlaps = spans.covered(tier.turns, timeline.overlaps).tolist()
        for (start, end), overlap, evidence in zip(
            tier.turns.tolist(), overlaps, tier.evidence(), strict=True
        ):
            seconds = (round(value, 3) for value in (start, end, end - start, overlap))
            rows.append((as_text(tier.id), as_text(tier.name), *seconds, *evidence))
    header = "person", "name", "start", "end", "duration", "overlap", "evidence", "confidence"
    write_csv(path, header, sorted(rows, key=lambda row: row[2:4]))


def _summary(request: Request, path: Path) -> None:
    timeline, rows = request.seen(), []
    whole = sum(spans.total(tier.turns) for tier in timeline.tiers)
    for tier in timeline.tiers:
        talk, overlap = spans.total(tier.turns), timeline.overlap(tier)
        figures = round(talk, 3), round(talk / (whole or 1), 4), len(tier.turns), round(overlap, 3)
        rows.append((as_text(tier.id), as_text(tier.name), *figures))
    write_csv(path, ("person", "name", "talk_time", "share", "turns", "overlap"), rows)


def _labels(request: Request, path: Path) -> None:
    write_labels(path, *corrected_rows(request.run))


def _submission(request: Request, path: Path, header: bool) -> None:
    write_submission(path, request.run.rows(), header=header)


def _rttm(request: Request) -> Iterable[str]:
    turns = ((start, end, tier.name) for start, end, tier in request.heard().turns())
    return rttm_lines(request.run.manifest.video_id, turns)


def _vtt(request: Request) -> Iterable[str]:
    if (request.run.folder / WORDS).exists():
        return vtt_lines((c.start, c.end, c.name, [c.text]) for c in find_cues(request.seen()))
    return vtt_lines((a, b, tier.name, [tier.name]) for a, b, tier in request.heard().turns())


def _srt(request: Request) -> Iterable[str]:
    need_words(request.run)
    return srt_lines((c.start, c.end, f"{c.name}: {c.text}") for c in find_cues(request.seen()))


def _txt(request: Request) -> Iterator[str]:
    need_words(request.run)
    for name, own in groupby(find_cues(request.seen()), lambda cue: cue.name):
        cues = list(own)
        text = text_of([word for cue in cues for word in cue.words])
        yield f"[{stamp(cues[0].start)[:-4]}] {name}\n{textwrap.fill(text, 100)}\n\n"


def _tiers(request: Request) -> Tiers:
    seen = request.seen()
    heard = seen.as_heard()
    tiers = {tier.name: heard.states(tier) for tier in heard.tiers}
    for cue in find_cues(seen):
        own = tiers.setdefault(cue.name + WORDS_TIER, [])
        start = max(cue.start, own[-1][1] if own else 0)  # a tier's intervals cannot overlap
        own.append((start, max(cue.end, start + 0.01), cue.text))
    return tiers


def _textgrid(request: Request) -> Iterable[str]:
    # Praat cannot open a file without tiers.
    return textgrid_lines(_tiers(request) or {"nobody": []}, request.run.manifest.span[1])


def _eaf(request: Request) -> Iterable[str]:
    manifest = request.run.manifest
    media = [Path(path) for path in (manifest.source, manifest.options["audio"]) if path]
    return [eaf_text(_tiers(request), media, request.path.parent)]


def _captions(request: Request) -> Iterable[str]:
    from asdcli.captions.store import caption_turns

    if not ((run := request.run).folder / CAPTIONS).exists():
        raise InputError(f"{run.folder} has no captions. Make them with asd render --captions.")
    return vtt_lines(
        (turn.start, turn.end, name, [f"{name}: {turn.texts[0]}", *turn.texts[1:]])
        for turn in caption_turns(run, load_people(run))
        if turn.texts and (name := turn.person.name)
    )


def _json(request: Request) -> Iterable[str]:
    timeline, manifest = request.seen(), request.run.manifest
    people: list[dict[str, Any]] = []
    for tier in timeline.people:
        states = timeline.states(tier)
        people.append(
            {
                "id": tier.id,
                "name": tier.name,
                "tracks": [track.id for track in tier.person.tracks] if tier.person else [],
                "talk_time": round(spans.total(tier.turns), 3),
                "overlap": round(timeline.overlap(tier), 3),
                "turns": tier.turns.tolist(),
                "evidence": tier.evidence(),
                "silent": [state[:2] for state in states if state[2] == SILENT],
                "not_visible": [state[:2] for state in states if state[2] == NOT_VISIBLE],
            }
        )
    document = {
        "video_id": manifest.video_id,
        "source": manifest.source,
        "span": manifest.span,
        "missing": manifest.missing,
        "people": people,
        "off_screen": [turn[:2] for turn in timeline.turns() if not turn[2].person],
        "overlaps": timeline.overlaps.tolist(),
        "words": [
            {"start": word.start, "end": word.end, "text": word.text.strip(), "person": cue.id}
            for cue in find_cues(timeline)
            for word in cue.words
        ],
    }
    return [json.dumps(document, ensure_ascii=False), "\n"]


def _otio(request: Request) -> Iterable[str]:
    from asdcli.media.video import start_timecode
    from asdcli.outputs.editing.plan import describe
    from asdcli.outputs.editing.planning import find_plan

    run, timeline, aspect = request.run, request.seen(), request.aspect
    names = {tier.id: tier.name for tier in timeline.tiers}
    cuts = []
    for view in find_plan(timeline, aspect, request.min_hold).views:
        shown = " + ".join(names.get(id, id) for pane in view.panes for id in pane.people)
        details = {"aspect": aspect, "panes": list(map(describe, view.panes))}
        cuts.append(Cut(view.start, view.end, shown or "whole frame", details))
    info, sound = run.video(), run.sound()
    duration = max(info.duration, cuts[-1].end)
    video = Media(info.path, start_timecode(info.path))
    audio = Media(sound.path, start_timecode(sound.path)) if sound else None
    return [otio_text(run.manifest.video_id, cuts, info.fps, duration, video, audio)]


# Each format's default file name, and its writer.
FORMATS: dict[str, tuple[str, Callable[[Request, Path], None]]] = {
    "turns": ("turns.csv", _turns),
    "summary": ("summary.csv", _summary),
    "rttm": ("turns.rttm", _text(_rttm)),
    "eaf": ("turns.eaf", _text(_eaf)),
    "textgrid": ("turns.TextGrid", _text(_textgrid)),
    "vtt": ("turns.vtt", _text(_vtt)),
    "srt": ("words.srt", _text(_srt)),
    "txt": ("words.txt", _text(_txt)),
    "json": ("turns.json", _text(_json)),
    "otio": ("reframe.otio", _text(_otio)),
    "ava": ("labels.csv", _labels),
    "ava-official": ("ava-official.csv", partial(_submission, header=False)),
    "ava-talknet": ("ava-talknet.csv", partial(_submission, header=True)),
    "captions": ("captions.vtt", _text(_captions)),
}
