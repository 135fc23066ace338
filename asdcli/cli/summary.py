"""The table of who spoke for how long."""

from rich.table import Table

from asdcli.cli.console import out, say
from asdcli.core.spans import total
from asdcli.runs.run import Run
from asdcli.turns.timeline import Timeline, load_timeline

_MOST = 12  # rows after a detection; a crowd would push everything else off the screen


def print_summary(run: Run) -> None:

    print_timeline(load_timeline(run), _MOST)


def print_timeline(timeline: Timeline, most: int | None = None) -> None:

    talkers = sorted(timeline.people, key=lambda tier: -total(tier.turns))
    hidden = set(talkers[most:]) if most else set()
    table = Table(box=None, pad_edge=False)
    table.add_column("Person", overflow="fold")
    for heading in ("Talk time", "Turns", "Overlap", "In view", "Tracks"):
        table.add_column(heading, justify="right")
    for tier in timeline.tiers:
        if tier not in hidden:
            name = tier.name if tier.name == tier.id else f"{tier.id} {tier.name}"
            cells = [name, _clock(total(tier.turns)), str(len(tier.turns))]
            if tier.person:
                cells += [_clock(timeline.overlap(tier)), _clock(total(tier.visible))]
                cells += [str(len(tier.person.tracks))]
            table.add_row(*cells)
    if timeline.tiers:
        out.print(table)
    if hidden:
        say(f"and {len(hidden)} more who talk less: asd people lists everyone")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
