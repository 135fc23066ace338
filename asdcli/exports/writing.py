"""Writing a run in one of the export formats."""

import os
from collections.abc import Iterable
from pathlib import Path

from asdcli.editing.options import ASPECT, MIN_HOLD
from asdcli.errors import UsageError
from asdcli.exports.options import FILES, FORMAT
from asdcli.exports.tables import TURN_COLUMNS, json_text, turn_rows
from asdcli.formats.ava import write_submission
from asdcli.formats.otio import Cut, Media, otio_text
from asdcli.formats.rttm import rttm_lines
from asdcli.formats.spreadsheets import write_csv
from asdcli.formats.tiers import eaf_text, textgrid_lines
from asdcli.formats.webvtt import vtt_lines
from asdcli.outputs import run_output
from asdcli.runs import Run, find_run
from asdcli.turn_options import TURNS, TurnOptions
from asdcli.turns.timeline import Timeline, load_timeline


def export(
    run: Run | str | os.PathLike[str] | None = None,
    *,
    format: str = FORMAT,
    output: str | os.PathLike[str] | None = None,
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
    format = format.lower()
    if format not in FILES:
        raise UsageError(f"There is no format '{format}'. Use one of: {', '.join(FILES)}.")
    run = find_run(run)
    path = run.folder / FILES[format] if output is None else Path(output)
    with run_output(run, path, force) as scratch:
        if format in ("ava-official", "ava-talknet"):
            write_submission(scratch, run.rows(), header=format == "ava-talknet")
        elif format == "captions":
            from asdcli.captions import write_vtt

            write_vtt(run, scratch)
        elif format == "turns":
            write_csv(scratch, TURN_COLUMNS, turn_rows(load_timeline(run, turns)))
        elif format == "otio":
            _write_text(scratch, [_otio(load_timeline(run, turns), aspect, min_hold)])
        else:
            _write_text(scratch, _lines(load_timeline(run, turns), format, path.parent))
    return path


def _write_text(path: Path, lines: Iterable[str]) -> None:
    # A video's name may hold bytes that are not text.
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(lines)


def _lines(timeline: Timeline, format: str, folder: Path) -> Iterable[str]:
    if format == "json":
        return [json_text(timeline)]
    manifest, timeline = timeline.run.manifest, timeline.as_heard()
    named = ((start, end, tier.name) for start, end, tier in timeline.turns())
    if format == "rttm":
        return rttm_lines(manifest.video_id, named)
    if format == "vtt":
        return vtt_lines((start, end, name, [name]) for start, end, name in named)
    tiers = {tier.name: timeline.states(tier) for tier in timeline.tiers}
    if format == "textgrid":  # Praat cannot open a file without tiers
        return textgrid_lines(tiers or {"nobody": []}, manifest.span[1])
    media = [Path(path) for path in (manifest.source, manifest.options["audio"]) if path]
    return [eaf_text(tiers, media, folder)]


def _otio(timeline: Timeline, aspect: str, min_hold: float) -> str:
    from asdcli.editing.plan import describe
    from asdcli.editing.planning import find_plan
    from asdcli.media.video import start_timecode

    run = timeline.run
    names = {tier.id: tier.name for tier in timeline.tiers}
    cuts = []
    for view in find_plan(timeline, aspect, min_hold).views:
        shown = " + ".join(names.get(id, id) for pane in view.panes for id in pane.people)
        details = {"aspect": aspect, "panes": list(map(describe, view.panes))}
        cuts.append(Cut(view.start, view.end, shown or "whole frame", details))
    info, sound = run.video(), run.sound()
    duration = max(info.duration, cuts[-1].end)
    video = Media(info.path, start_timecode(info.path))
    audio = Media(sound.path, start_timecode(sound.path)) if sound else None
    return otio_text(run.manifest.video_id, cuts, info.fps, duration, video, audio)
