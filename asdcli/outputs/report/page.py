"""Filling in the page. Jinja escapes every value, so names and captions stay text."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from asdcli.captions.store import caption_turns
from asdcli.core import spans
from asdcli.outputs.overlay.heat import models_offering
from asdcli.outputs.overlay.palette import hex_colour, person_colour
from asdcli.outputs.overlay.strip import clock
from asdcli.outputs.report import shapes
from asdcli.outputs.report.findings import Findings
from asdcli.outputs.report.pictures import Pictures
from asdcli.people import Person
from asdcli.turns.doubts import DOUBT, find_doubts
from asdcli.turns.timeline import Tier, Timeline
from asdcli.turns.words import find_cues

_HERE = Path(__file__).parent
_SHARED = _HERE.parent / "pages"
_DOUBTS = 40  # listed; the timeline marks them all


def write_page(
    path: Path,
    timeline: Timeline,
    findings: dict[str, Findings],
    pictures: Pictures,
    preview: Path | str,
    offered: tuple[str, ...],
    caveat: str | None,
) -> None:
    """`preview` is a video to embed, or the address of one beside the page."""
    run, people = timeline.run, [tier.person for tier in timeline.tiers if tier.person]
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(blocks=shapes.blocks, clock=clock, moment=_moment, percent="{:.0%}".format)
    script, style = (
        "".join(
            file.read_text("utf-8") for file in (_SHARED / f"common.{kind}", _HERE / f"page.{kind}")
        )
        for kind in ("js", "css")
    )
    doubts, captions = find_doubts(people), caption_turns(run, people)
    longest = sorted(doubts, key=lambda doubt: doubt.start - doubt.end)[:_DOUBTS]

    def describe(index: int, tier: Tier, person: Person) -> dict[str, Any]:
        main = max(person.tracks, key=lambda track: len(track.times), default=None)
        edited = [spans.row_spans(t.times)[person.corrected(t)] for t in person.tracks]
        edited.append(person.speaking)
        return {
            "name": person.name,
            "colour": hex_colour(person_colour(index)),
            "thumbnail": main and pictures.thumbnails.get(main.id),
            "visible": tier.visible,
            "turns": spans.intersect(tier.turns, tier.visible),
            "heard": spans.subtract(tier.turns, tier.visible),
            "spoke": spans.total(tier.turns),
            "spoke_in": lambda *span: spans.total(spans.intersect(tier.turns, [span])),
            "curve": shapes.curve(person, run.manifest.span),
            "edited": spans.union(*edited),
            "doubts": [(d.start, d.end) for d in doubts if d.person is person],
            "captions": [caption for caption in captions if caption.person is person],
            "tracks": [findings[track.id] for track in person.tracks],
        }

    page = jinja.get_template("page.html").stream(
        run=run.manifest,
        title=Path(run.manifest.source).name,
        people=[
            describe(index, tier, tier.person)
            for index, tier in enumerate(timeline.tiers)
            if tier.person
        ],
        unknown=next((tier for tier in timeline.tiers if not tier.person), None),
        offset=run.offsets().describe(),
        cues=find_cues(timeline, on_sound_clock=False),
        starts=[[round(start, 3), round(end, 3)] for start, end, _ in timeline.turns()],
        pictures=pictures,
        ticks=shapes.ticks(run.manifest.span),
        doubts=sorted(longest, key=lambda doubt: doubt.start),
        doubt_count=len(doubts),
        doubt=DOUBT,
        offered=offered,
        caveat=caveat,
        importance_models=models_offering("importance"),
        address=preview if isinstance(preview, str) else None,
        video=_encoded(preview) if isinstance(preview, Path) else (),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A file name that is not valid Unicode must not cost the whole report.
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(page)


def _moment(seconds: float) -> str:
    tenths = round(10 * max(seconds, 0))
    return f"{clock(tenths // 10)}.{tenths % 10}"


def _encoded(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        while piece := file.read(3 << 16):  # whole groups of three bytes need no padding
            yield base64.b64encode(piece).decode()
