"""The files of conformance cases. docs/testing.md has their format."""

import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devkit import kafka, maven

EXPECTATIONS = ("rows", "changelog", "error")
FIRST_MESSAGE_MILLIS = 4_102_444_800_000  # 2100-01-01 UTC.


@dataclass
class Section:
    kind: str
    argument: str = ""
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        body = "\n".join(self.lines).rstrip("\n")
        return body + "\n" if body else ""

    def render(self) -> str:
        return self.text if self.kind == "comment" else f"--- {self.kind} {self.argument}".rstrip() + "\n" + self.text


@dataclass
class Case:
    name: str
    common: list[Section]  # What stands before the file's first case.
    sections: list[Section] = field(default_factory=lambda: [Section("comment")])

    @property
    def expected(self) -> Section:
        return next(section for section in self.sections if section.kind in EXPECTATIONS)

    @property
    def script(self) -> str:
        return "".join(section.text for section in self.common + self.sections if section.kind == "sql")

    @property
    def needs_kafka(self) -> bool:
        return "${BROKERS}" in self.script

    def jar(self) -> Path:
        """A `java` section without a name has the imports of those that name a class."""
        sections = [section for section in self.common + self.sections if section.kind == "java"]
        imports = "".join(section.text for section in sections if not section.argument)
        return maven.compile_jar({f"{each.argument}.java": imports + each.text for each in sections if each.argument})

    def prepare(self, folder: Path, brokers: str) -> str:
        """Writes the case's files and topics, and returns its script."""
        prefix, script = uuid.uuid4().hex[:8] + "-", self.script
        for section in self.common + self.sections:
            if section.kind == "file":
                target = folder / section.argument
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(_unescape(section.text))
            elif section.kind == "topic" and self.needs_kafka:
                lines = section.text.split("\n")[:-1]
                kafka.create_topic(brokers, 1, prefix + section.argument)
                kafka.produce(brokers, prefix + section.argument, map(_record, lines, range(len(lines))))
        if "${JAR}" in script:
            script = script.replace("${JAR}", str(self.jar()))
        for name, value in {"DIR": str(folder), "BROKERS": brokers, "T": prefix}.items():
            script = script.replace("${" + name + "}", value)
        return script


def _unescape(text: str) -> bytes:
    return re.sub(rb"\\x([0-9a-fA-F]{2})", lambda match: bytes([int(match[1], 16)]), text.encode())


def _record(line: str, number: int) -> dict[str, Any]:
    key, tab, value = line.rpartition("\t")
    return {
        "key": _unescape(key) if tab else None,
        "value": None if value == "<null>" else _unescape(value),
        "partition": 0,
        "timestamp": FIRST_MESSAGE_MILLIS + 1000 * number,
    }


def read_cases(path: Path) -> list[Case]:
    sections = common = [Section("comment")]
    cases = []
    for line in path.read_text(encoding="utf-8").split("\n"):
        if line.startswith("=== "):
            cases.append(Case(line[4:].strip(), common))
            sections = cases[-1].sections
        elif line.startswith("--- "):
            kind, _, argument = line[4:].strip().partition(" ")
            sections.append(Section(kind, argument))
        else:
            sections[-1].lines.append(line)
    return cases


def write_cases(path: Path, cases: list[Case]) -> None:
    parts = ["".join(map(Section.render, cases[0].common))]
    parts += [f"=== {case.name}\n" + "".join(map(Section.render, case.sections)) for case in cases]
    path.write_text("\n".join(part for part in parts if part), encoding="utf-8")
