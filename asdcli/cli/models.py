"""asd models"""

from typing import Annotated

from rich.table import Table
from typer import Argument, Option

from asdcli.cli.console import out
from asdcli.core.errors import UsageError
from asdcli.models.catalog import BY_NAME_ONLY, HELPERS, MODELS
from asdcli.models.store import bundled


def command(
    names: Annotated[list[str] | None, Argument(metavar="NAME", help="Default: all.")] = None,
    fetch: Annotated[
        bool,
        Option("--fetch", help="Download and check them now, for offline use; yolo only if named."),
    ] = False,
) -> None:

    known = {name: (entry.summary, entry.weights) for name, entry in MODELS.items()} | HELPERS
    table = Table("Name", "What", box=None, pad_edge=False)
    table.add_column("Weights", overflow="fold")
    for name in names or [name for name in known if not (fetch and name in BY_NAME_ONLY)]:
        if name not in known:
            raise UsageError(f"There is no model '{name}'. Choose from: {', '.join(known)}.")
        summary, weights = known[name]
        if isinstance(weights, str):
            place = f"bundled, {bundled(weights).stat().st_size / 1e6:.1f} MB"
        else:
            place = str((weights.fetch() if fetch else weights.find()) or "downloaded on first use")
        table.add_row(name, summary, place)
    out.print(table)
