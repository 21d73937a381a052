import os
from contextlib import closing

import pytest

from devkit import kubernetes, programs, s3
from devkit.cluster import BRISK, Cluster


@pytest.fixture
def start_cluster(tmp_path):
    """Takes Cluster's arguments but for the folder. A failed test shows the logs."""
    started = []

    def start(settings=None, **arguments):
        folder = tmp_path / f"cluster-{len(started)}"
        folder.mkdir()
        started.append(Cluster(folder, settings=BRISK | (settings or {}), **arguments))
        return started[-1]

    yield start
    for cluster in started:
        with cluster:
            print(cluster.logs())


@pytest.fixture
def cluster(start_cluster):
    """A job manager and two task managers with two slots each."""
    return start_cluster()


@pytest.fixture(scope="session")
def system_program():
    """As programs.system_program, but a test that cannot have the program is skipped, or in CI fails."""

    def find(name, *packages):
        if (path := programs.system_program(name, *packages)) is None:
            reason = f"it needs {name}, from the system's packages {', '.join(packages)}"
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
        return path

    return find


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A Kubernetes API server."""
    with closing(kubernetes.ApiServer(tmp_path_factory.mktemp("kubernetes"))) as server:
        yield server


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """SeaweedFS."""
    with closing(s3.ObjectStore(tmp_path_factory.mktemp("s3"))) as server:
        yield server
