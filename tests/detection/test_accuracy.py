"""The default model on real footage. The floors lie a little under the model card's figures."""

import pytest

import asdcli


@pytest.mark.parametrize(
    ("name", "given", "ap", "f1"),
    [
        ("groups", False, 0.96, 0.91),
        ("conversation", True, 0.945, 0.88),
        ("two-up", True, 0.96, 0.88),
    ],
)
def test_accuracy(shared, detector, tmp_path, name, given, ap, f1):
    folder = shared / "eval" / name
    labels = folder / "labels.csv" if given else folder
    for video in folder.glob("*.mp4"):
        detector.detect(video, out=tmp_path, boxes=labels if given else None)
    figures = asdcli.evaluate(labels, tmp_path).figures
    assert figures["ap"] > ap
    assert figures["f1"] > f1
