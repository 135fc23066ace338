"""Accuracy on the labelled evaluation sets, on awkward files, and on a clip saved in other forms.

python benchmarks/accuracy.py EVAL_FOLDER [MODEL_OR_CHECKPOINT...]
python benchmarks/accuracy.py EVAL_FOLDER --awkward [MODEL_OR_CHECKPOINT]
python benchmarks/accuracy.py EVAL_FOLDER --forms
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import heading, row

import asdcli
from asdcli.formats.ava import read_rows, write_rows

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from forms import FORMS, Form, agreement, resave

# Each awkward file, and the clean one that it was made from.
CLEAN = dict.fromkeys(("late", "drift", "late-tile", "flashes", "five-fps"), "base") | {
    "slip": "conversation"
}


def models(sets: Path, names: list[str], scratch: Path) -> None:
    heading("Set", "Boxes", "Model", "AP", "F1", "Precision", "Recall")
    for name, given in (("groups", False), ("conversation", True), ("two-up", True)):
        labels = sets / name / "labels.csv" if given else sets / name
        for model in names:
            detector, out = asdcli.Detector(weights=model), tempfile.mkdtemp(dir=scratch)
            for video in sorted((sets / name).glob("*.mp4")):
                detector.detect(video, out=out, boxes=labels if given else None)
            found = asdcli.evaluate(labels, out).figures
            figures = (f"{found[key]:.3f}" for key in ("ap", "f1", "precision", "recall"))
            row(name, "given" if given else "own tracks", f"`{model}`", *figures)


def awkward(sets: Path, model: str, scratch: Path) -> None:
    subprocess.run(["bash", sets / "awkward" / "make.sh", scratch], check=True)
    (scratch / "conversation.mp4").symlink_to((sets / "conversation/conversation.mp4").resolve())
    detector, rows = asdcli.Detector(weights=model), read_rows(sets / "conversation/labels.csv")

    def measure(name: str) -> tuple[float, str | None]:
        run = detector.detect(scratch / f"{name}.mp4", out=scratch / "runs")
        # The late tile holds the person on the left, whose labels are as late as their picture.
        tile = (rows.boxes[:, 2] < 280 / 640) * (name == "late-tile")
        moved = replace(rows, times=(rows.times + 0.28 * tile).round(2))
        own = moved.select(moved.times < run.manifest.span[1])
        write_rows(scratch / "labels.csv", replace(own, video_ids=np.full(len(own), name, object)))
        return asdcli.evaluate(scratch / "labels.csv", run).figures["f1"], run.offsets().describe()

    heading("File", "F1", "F1 of its clean form", "Found")
    clean = {name: measure(name)[0] for name in set(CLEAN.values())}
    for name, source in CLEAN.items():
        f1, found = measure(name)
        row(name, f"{f1:.3f}", f"{clean[source]:.3f}", found or "")


def forms(video: Path, scratch: Path) -> None:
    detector = asdcli.Detector()
    clean = detector.detect(video, out=scratch)
    heading("Form", "Decisions as in the clean run")
    for name, form in (FORMS | {"4k": Form(scale=3)}).items():
        run = detector.detect(resave(video, scratch / name, form), out=scratch)
        row(name, f"{agreement(clean, run):.1%}")


with tempfile.TemporaryDirectory() as folder:
    sets, rest = Path(sys.argv[1]), sys.argv[2:]
    if "--forms" in rest:
        forms(sets / "conversation" / "conversation.mp4", Path(folder))
    elif "--awkward" in rest:
        awkward(sets, [*rest, "bias"][1], Path(folder))
    else:
        models(sets, rest or ["bias", "flow", "lr-asd"], Path(folder))
