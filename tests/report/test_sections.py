import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.report import sections
from seaken.report.page import write_page

MARKUP = "<a href='x'>a</a> %{x} </script>"


def test_every_section_renders_and_escapes_markup(tmp_path, open_page):
    scores = pl.DataFrame({"model": [MARKUP, "b"], "x": [0.1, 0.9], "y": [0.2, float("nan")]})
    cells = pl.DataFrame({"lat": [78.0, 78.25], "lon": 15.0, "region": [MARKUP, None], "f1": 0.5})
    cards = [
        sections.tiles({MARKUP: 12345}),
        sections.text(MARKUP, MARKUP),
        sections.table("Scores", scores),
        sections.table("Nothing", scores.clear()),
        sections.lines("Lines", scores, "x", "y", "model", diagonal=True),
        sections.bars("Bars", scores, "model", "x"),
        sections.matrix("Confusion", [[1, 0], [0, 0]], [MARKUP, "b"], ["a", "b"]),
        sections.cell_map("Regions", cells),
    ]
    write_page(tmp_path / "page.html", MARKUP, cards, simulated=True)
    page = open_page(tmp_path / "page.html")

    assert page.inner_text(".banner").startswith("Simulated")
    assert page.locator("a").count() == 0
    for selector in ("h1", ".tiles span", ".prose", "td", ".legendtext", ".matrix tbody th"):
        assert page.locator(selector).first.text_content() == MARKUP
    assert MARKUP in page.locator(".xtick").all_text_contents()
    assert page.text_content(".map .legend") == MARKUP
    page.select_option("select", "f1")
    assert "0.5" in page.text_content(".map .legend")


def test_long_table_is_truncated_with_a_footnote():
    section = sections.table("Rows", pl.DataFrame({"n": range(sections.MAX_ROWS + 1)}))
    assert len(section.data["columns"][0]["values"]) == sections.MAX_ROWS
    assert section.note == "The first 30,000 of 30,001 rows are shown."


def test_page_path_requires_html_suffix(tmp_path):
    with pytest.raises(SeakenError, match=r"must end in \.html"):
        write_page(tmp_path / "tracks.csv", "Title", [])
    assert not list(tmp_path.iterdir())
