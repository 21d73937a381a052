"""The settings and the files that the engine has laid out in the helper's folder."""

import re
import sys
from pathlib import Path

from millrace._helper.pyflink_names import PyFlinkNames
from millrace._wire import Reader, zone_named

ARCHIVES = (".egg", ".whl", ".zip")
QUOTED_OR_PLAIN = r"""\s*(?:'((?:[^']|'')*)'|"((?:[^"]|"")*)"|([^%s]*?))\s*(?:%s|$)"""


def _split(text: str, separator: str) -> list[str]:
    """As Flink splits a list: a part in quotes may hold the separator, and its own quote doubled."""
    parts = re.finditer(QUOTED_OR_PLAIN % (separator, separator), text, re.S)
    return [
        (part[1] or "").replace("''", "'") + (part[2] or "").replace('""', '"') + (part[3] or "")
        for part in parts
        if part[0]
    ]


class Setup:
    def __init__(self, folder: Path) -> None:
        source = Reader((folder / "setup").read_bytes())
        self.folder = folder
        self.values = {source.text(): source.text() for _ in range(source.varint())}
        self.files = [(source.text(), source.text())[0] for _ in range(source.varint())]
        self.zone = zone_named(self.values["time-zone"])

    def job_parameters(self) -> dict[str, str]:
        pairs = [_split(pair, ":") for pair in _split(self.values["job-parameters"], ",")]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError("'pipeline.global-job-parameters' is malformed: write it as key:value,key:value")
        return {key: value for key, value in pairs}

    def make_importable(self) -> None:
        """Each entry of `python.files` has a folder of its own, below code/."""
        paths: dict[str, None] = {}
        for file in self.files:
            parts = file.split("/")
            paths[str(self.folder.joinpath(*parts[:2]))] = None
            if len(parts) == 3 and file.endswith(ARCHIVES):
                paths[str(self.folder / file)] = None
        sys.path[1:1] = paths
        sys.meta_path.insert(0, PyFlinkNames())
