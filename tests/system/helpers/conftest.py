import os
from contextlib import suppress
from pathlib import Path

import pytest

from devkit import maven

IMPORTS = """import java.util.*;
import org.apache.flink.table.annotation.*;
import org.apache.flink.table.api.dataview.*;
import org.apache.flink.table.functions.*;
"""


@pytest.fixture(scope="session")
def jar_of():
    """Takes the text of each class by its name."""
    return lambda **classes: maven.compile_jar({f"{name}.java": IMPORTS + text for name, text in classes.items()})


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """Gives the ids of the helper processes that this test's processes have started, whoever their parent is now."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def find():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.fsencode(f"{scratch}/millrace-scratch-") in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        return found

    find.scratch = scratch
    return find
