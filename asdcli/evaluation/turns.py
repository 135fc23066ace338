"""Who spoke when, against an RTTM file."""

from pathlib import Path

from asdcli.core.errors import InputError
from asdcli.evaluation.diarization import Errors, diarization_errors
from asdcli.evaluation.options import Options
from asdcli.evaluation.predictions import Source, latest_runs, name_of, note_absent, runs_of
from asdcli.evaluation.result import Evaluation, defined
from asdcli.formats.rttm import read_rttm, token
from asdcli.turns.options import TurnOptions
from asdcli.turns.timeline import load_timeline


def score_turns(gt: Path, source: Source, options: Options) -> Evaluation:
    """The diarization error rate of the exported turns, pooled over the videos that have runs."""
    turns, collar = TurnOptions(options.threshold), options.collar
    by_token, runs = read_rttm(gt), runs_of(source)
    if not runs:
        raise InputError(f"There is no run in {source}. RTTM labels need one: run asd detect.")
    notes = [f"Diarization error rate, with overlaps, and {collar} s around boundaries left out."]
    ids = {token(run.manifest.video_id): run.manifest.video_id for run in runs}
    labelled = {ids.get(id, id): list(speakers.values()) for id, speakers in by_token.items()}
    latest = latest_runs(name_of(source), runs, labelled, notes)
    note_absent(labelled, latest, notes)
    each = []
    for video, run in latest.items():
        found = [tier.turns for tier in load_timeline(run, turns).as_heard().tiers]
        each.append(diarization_errors(labelled[video], found, run.manifest.span, collar))
        if run.manifest.options.get("start") or run.manifest.options.get("end"):
            notes.append(f"Left out the labels of {video} beyond its run's --start and --end.")
    errors = Errors(*map(sum, zip(*each, strict=True)))
    if not errors.total:
        raise InputError(
            f"{gt} has no speech in what the runs cover, so the error rate is undefined. "
            "Use more labels or a smaller --collar."
        )
    by_video = {
        video: {"der": own.rate, **own._asdict()}
        for video, own in zip(latest, each, strict=True)
        if own.total
    }
    worst_first = dict(sorted(by_video.items(), key=lambda pair: -pair[1]["der"]))
    counts = {"videos": len(latest), "labelled_videos": len(labelled)}
    return Evaluation(
        name=name_of(source),
        protocol="diarization",
        figures={"der": errors.rate, **errors._asdict(), **counts},
        breakdowns={"video": {k: defined(v) for k, v in worst_first.items()}} if each[1:] else {},
        notes=notes,
        inputs=[gt, *(path for run in runs for path in run.inputs())],
    )
