"""Keeps the manual in step with the code."""

import re

from devkit.paths import ROOT


def test_every_setting_is_explained():
    keys = re.findall(r'\{"([a-z.-]+)",\s+Form::', (ROOT / "core/settings.cc").read_text())
    page = (ROOT / "docs/settings.md").read_text()
    assert keys and [key for key in keys if f"`{key}`" not in page] == []


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    links = [(page, target) for page in pages for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text())]
    assert links and [f"{page.name}: {target}" for page, target in links if not (page.parent / target).exists()] == []
