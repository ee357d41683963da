"""A self-contained HTML page: a heading and a list of sections."""

import html
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from seaken.errors import SeakenError
from seaken.files import PathLike, write_atomically
from seaken.geo.coastline import CREDIT

SCRIPTS = ("page", "table", "plots", "map", "behavior", "reception", "audit", "events")
SIMULATED_BANNER = "Simulated. The ships, the weather and every figure on this page are made up."


class Section(NamedTuple):
    """One card of a page. `view` names the entry of `views` in `assets/` that renders `data`."""

    view: str
    title: str
    data: Mapping[str, Any]
    note: str = ""
    half: bool = False


def check_page_path(path: PathLike) -> None:
    """Raise unless `path` has an HTML suffix, so that a job can fail before it starts."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SeakenError(f"{path}: a page's name must end in .html")


def write_page(
    path: PathLike,
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    simulated: bool = False,
) -> None:
    """Write the sections and the plotting library as one HTML file.

    Args:
        path: The output file, ending in `.html`.
        title: The page heading.
        sections: The cards, in display order.
        subtitle: Text below the heading.
        simulated: Whether to add a banner that marks the data as simulated.
    """
    check_page_path(path)
    data = json.dumps(
        [section._asdict() for section in sections], separators=(",", ":"), allow_nan=False
    )
    page = Template(_read_asset("page.html")).substitute(
        title=html.escape(title),
        subtitle=html.escape(subtitle),
        banner=f'<p class="banner">{SIMULATED_BANNER}</p>' if simulated else "",
        credit=CREDIT,
        style=_read_asset("page.css"),
        data=data.replace("<", r"\u003c"),  # data must not close the script element
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
        scripts="\n".join(_read_asset(f"{name}.js") for name in SCRIPTS),
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8")


def _read_asset(name: str) -> str:
    return files("seaken.report").joinpath("assets", name).read_text("utf-8")
