import pytest

from devkit.cluster import Cluster

# So that a test waits for little but its own work.
BRISK = {
    "heartbeat.interval": "100 ms",
    "execution.checkpointing.interval": "200 ms",
    "restart-strategy.exponential-delay.initial-backoff": "100 ms",
}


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
