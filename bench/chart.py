"""Draws docs/nexmark.svg from the table in docs/performance.md."""

import re
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
# The table's columns that become bars.
SERIES = {"Millrace": "#0b7a75", "Flink, heap": "#e0a030", "Flink, RocksDB": "#b5542c"}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP, TICK = 760, 44, 50, 64, 9, 9, 250


@dataclass
class Query:
    name: str
    rates: list[float]


def read_table(page: str) -> list[Query]:
    section = page.split("\n## Nexmark beside Flink\n")[1].split("\n## ")[0]
    rows = [
        [cell.strip() for cell in line.split("|")] for line in re.findall(r"^\| (?:Query|q\d+) \|.*", section, re.M)
    ]
    columns = [rows[0].index(title) for title in SERIES]
    return [Query(row[1], [float(row[column].replace(",", "")) for column in columns]) for row in rows[1:]]


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}" fill="{colour}"/>'


def draw(queries: list[Query]) -> str:
    title = "Thousands of events for each CPU-second"
    greatest = max(max(query.rates) for query in queries)
    scale, pitch = (WIDTH - LEFT - RIGHT) / greatest, len(SERIES) * BAR + GAP
    height = TOP + len(queries) * pitch
    parts = [f"<title>{title}</title>", box(0, 0, WIDTH, height, "#fff"), text(LEFT, 24, title, ' font-weight="bold"')]
    for place, (name, colour) in enumerate(SERIES.items()):
        parts += [box(380 + 110 * place, 14, 11, 11, colour), text(395 + 110 * place, 24, name)]
    for tick in range(0, int(greatest) + 1, TICK):
        parts.append(box(LEFT + tick * scale, TOP - 8, 1, height, "#e4e4e4"))
        parts.append(text(LEFT + tick * scale, TOP - 13, f"{tick:,}", ' text-anchor="middle" fill="#666"'))
    for row, query in enumerate(queries):
        top = TOP + row * pitch
        parts.append(text(LEFT - 8, top + 2 * BAR, query.name, ' text-anchor="end"'))
        for place, (rate, colour) in enumerate(zip(query.rates, SERIES.values(), strict=True)):
            parts.append(box(LEFT, top + place * BAR, rate * scale, BAR - 1, colour))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" '
        'font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, *parts, "</svg>", ""])


def redraw() -> None:
    (DOCS / "nexmark.svg").write_text(draw(read_table((DOCS / "performance.md").read_text())))
