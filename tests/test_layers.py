"""Keeps the source folders in their order."""

import re

import pytest

from devkit.paths import ROOT

LAYERS = ["include", "core", "io", "functions", "proto", "state", "connectors"]
LAYERS += ["planner", "taskmanager", "jobmanager", "savepoints", "client"]
# The planner and the runtime meet only at the job graph.
APART = {"planner": {"state"}, "taskmanager": {"planner"}, "jobmanager": {"taskmanager"}}
# A heavy library is seen by one folder only.
HOMES = {"rocksdb": "state", "librdkafka": "connectors", "simdjson.h": "connectors functions", "boost": "io functions"}


def includes(layer):
    for path in (ROOT / layer).rglob("*"):
        if path.suffix in (".cc", ".h"):
            for name in re.findall(r'^#include ["<]([^">]+)', path.read_text(), re.M):
                yield f"{path.relative_to(ROOT)} includes {name}", name.split("/")[0]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_the_folders_before_it(layer):
    forbidden = {*LAYERS[LAYERS.index(layer) + 1 :], *APART.get(layer, ()), "tests"}
    forbidden |= {library for library, homes in HOMES.items() if layer not in homes.split()}
    assert [where for where, folder in includes(layer) if folder in forbidden] == []
