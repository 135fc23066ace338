"""The thumbnail sheet: a box of faces for each person, one from each track."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np

from asdcli.core.geometry import squares
from asdcli.core.records import Progress, Track, VideoInfo
from asdcli.media.video import read_frames
from asdcli.outputs.overlay.lettering import letter, shorten
from asdcli.outputs.report.pictures import middle_faces
from asdcli.people import Person
from asdcli.runs.outputs import run_output
from asdcli.runs.run import Run
from asdcli.turns.changing import short_id

SHEET = "people.png"

_SIDE, _GAP, _WIDTH, _TITLE, _LABEL = 96, 8, 1060, 18, 14  # pixels
_COLUMNS, _MOST = 10, 400  # thumbnails
_READ_ON = 3.0  # seconds up to which decoding onward is quicker than seeking


def write_sheet(
    run: Run,
    people: Sequence[Person],
    output: Path | None = None,
    progress: Progress | None = None,
    force: bool = False,
) -> Path:
    path = output or run.folder / SHEET
    with run_output(run, path, force) as scratch:
        scratch.write_bytes(
            cv2.imencode(".png", _sheet(run, people, progress)[..., ::-1])[1].tobytes()
        )
    return path


def _sheet(run: Run, people: Sequence[Person], progress: Progress | None) -> np.ndarray:
    """Of very many tracks, each person's longest are shown."""
    ranked = (sorted(person.tracks, key=lambda track: -len(track.times)) for person in people)
    chosen = [track for rank in zip_longest(*ranked) for track in rank if track][:_MOST]
    pictures = {}
    for id, picture in _thumbnails(run.video(), chosen):
        pictures[id] = picture
        if progress:
            progress(len(pictures), len(chosen))
    blocks = [_block(person, pictures, run) for person in people]
    return _arranged(blocks or [_text("Nobody was found", _TITLE)])


def _thumbnails(info: VideoInfo, tracks: Sequence[Track]) -> Iterator[tuple[str, np.ndarray]]:
    """Each track's id and its face in its middle frame."""
    due = middle_faces(tracks)
    while due:
        with closing(read_frames(info, max(due[0].time - 1 / info.fps, 0))) as frames:
            for frame in frames:
                while due and due[0].time <= frame.time + 0.5 / info.fps:
                    face = due.popleft()
                    yield face.track, frame.rgb(squares(face.box, 1.6), _SIDE, _SIDE)
                if not due or due[0].time > frame.time + _READ_ON:
                    break
            else:
                return  # the rest lie beyond the video's end


def _block(person: Person, pictures: Mapping[str, np.ndarray], run: Run) -> np.ndarray:
    tiles = [_tile(pictures[t.id], short_id(t.id, run)) for t in person.tracks if t.id in pictures]
    title = person.id if person.name == person.id else f"{person.id}  {person.name}"
    if not person.tracks:
        title += "  (heard, but never seen)"
    elif len(tiles) < len(person.tracks):
        title += f"  ({len(tiles)} of {len(person.tracks)} tracks)"
    rows = (np.hstack(tiles[at : at + _COLUMNS]) for at in range(0, len(tiles), _COLUMNS))
    block = _stack([_text(title, _TITLE), *rows])
    return np.pad(block, ((_GAP, 0), (_GAP, 0), (0, 0)), constant_values=255)


def _arranged(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Boxed, and side by side where they fit."""
    rows: list[np.ndarray] = []
    for block in blocks:
        boxed = np.pad(block, ((2, 2), (2, 2), (0, 0)), constant_values=150)
        boxed = np.pad(boxed, ((4, 4), (4, 4), (0, 0)), constant_values=255)
        if rows and len(rows[-1]) == len(boxed) and rows[-1].shape[1] + boxed.shape[1] <= _WIDTH:
            boxed = np.hstack([rows.pop(), boxed])
        rows.append(boxed)
    return _stack(rows)


def _tile(picture: np.ndarray, label: str) -> np.ndarray:
    if shorten(label, _LABEL, _SIDE) != label:
        label = "…" + label[-9:]  # ids differ at their ends
    return _stack([_pad(picture, _SIDE + _GAP), _text(label, _LABEL)])


def _text(text: str, size: int) -> np.ndarray:
    return np.dstack([255 - letter(shorten(text, size, _WIDTH), size)] * 3)


def _stack(parts: Sequence[np.ndarray]) -> np.ndarray:
    width = max(part.shape[1] for part in parts)
    return np.vstack([_pad(part, width) for part in parts])


def _pad(picture: np.ndarray, width: int) -> np.ndarray:
    return np.pad(picture, ((0, 0), (0, width - picture.shape[1]), (0, 0)), constant_values=255)
