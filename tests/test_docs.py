"""Keeps the manual in step with the code."""

import re
import runpy

from devkit.paths import ROOT


def test_every_link_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [(page, target) for page in pages for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text())]
    assert links and [f"{page.name}: {target}" for page, target in links if not (page.parent / target).exists()] == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs/index.md").read_text()
    pages = [str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"]({page})" not in index] == ["index.md"]


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [(page, *link) for page in pages for link in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text())]
    lost = [
        f"{page.name}: {name}#{to}" for page, name, to in links if to not in anchors(page.parent / (name or page.name))
    ]
    assert links and lost == []


def test_the_chart_shows_the_table():
    chart = runpy.run_path(str(ROOT / "bench/chart.py"))
    queries = chart["read_table"]((ROOT / "docs/performance.md").read_text())
    assert len(queries) == 20
    assert (ROOT / "docs/nexmark.svg").read_text() == chart["draw"](queries), "run ./dev bench chart"
