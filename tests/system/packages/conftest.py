import fcntl
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from devkit import kafka
from devkit.paths import ROOT


@pytest.fixture(scope="session")
def make_package(tmp_path_factory):
    """Takes a kind of package, and returns its file. Each is made once for all of pytest's processes."""
    folder = (
        tmp_path_factory.getbasetemp().parent if "PYTEST_XDIST_WORKER" in os.environ else tmp_path_factory.getbasetemp()
    )

    def make(kind):
        with (folder / f"{kind}.path").open("a+") as made:
            fcntl.flock(made, fcntl.LOCK_EX)
            if made.seek(0, os.SEEK_END) == 0:
                command = [sys.executable, "-m", "package", "--output", folder / "packages", kind]
                made.write(subprocess.check_output(command, cwd=ROOT / "tools", text=True))
            made.seek(0)
            return Path(made.read().strip())

    return make


@dataclass
class GroupBy:
    script: str
    result = "op,word,n\n+I,mill,2\n+I,race,1\n"

    def check(self, *command, cwd):
        """Runs `millrace run` or `submit` with no help from the environment."""
        done = subprocess.run(
            [*command, "-o", "csv", "-e", self.script], cwd=cwd, env={}, capture_output=True, text=True, timeout=120
        )
        assert (done.stdout, done.returncode) == (self.result, 0), done.stderr


@pytest.fixture
def group_by(any_brokers):
    """A GROUP BY over a Kafka topic."""
    topic = kafka.create_topic(any_brokers, 2)
    kafka.produce(any_brokers, topic, ({"value": json.dumps({"word": word})} for word in ["mill", "race", "mill"]))
    return GroupBy(f"""SET 'execution.runtime-mode' = 'batch';
        CREATE TABLE t (word STRING) WITH ('connector' = 'kafka', 'topic' = '{topic}', 'format' = 'json',
          'properties.bootstrap.servers' = '{any_brokers}',
          'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset');
        SELECT word, COUNT(*) AS n FROM t GROUP BY word ORDER BY word""")
