"""Apache Flink, as the judge of results and the baseline of benchmarks."""

import json
import re
import select
import subprocess
from collections.abc import Sequence
from pathlib import Path

from devkit import maven
from devkit.changes import Table

QUICK_START = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx2g")
ALWAYS = (
    "-Dfile.encoding=UTF-8",
    "-Duser.timezone=UTC",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
)


class FlinkError(Exception):
    """Flink rejected a statement, or its job failed."""


def split_statements(script: str) -> list[str]:
    statements = [""]
    for token in re.findall(r"'[^']*'|`[^`]*`|--[^\n]*|/\*.*?\*/|.", script, re.S):
        in_set = re.match(r"\s*EXECUTE\s+STATEMENT\s+SET", statements[-1], re.I)
        if token == ";" and not (in_set and not re.search(r";\s*END\s*$", statements[-1], re.I)):
            statements.append("")
        elif not token.startswith("--"):
            statements[-1] += token
    return [statement.strip() for statement in statements if statement.strip()]


class Flink:
    """One JVM that runs script after script. `extras` name further folders of tools/java, for their jars."""

    def __init__(
        self, java_options: Sequence[str] = QUICK_START, timeout: float = 180, extras: Sequence[str] = ()
    ) -> None:
        class_path = ":".join(map(maven.class_path, ["flink", *extras]))
        command = [maven.java(), *ALWAYS, *java_options, "-cp", class_path, "FlinkOracle"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self.timeout = timeout

    def run(self, script: str) -> Table:
        """Returns the changes of the last statement."""
        return self._ask(split_statements(script))

    def start(self, script: str) -> None:
        """Leaves the job of the last statement running."""
        *definitions, insert = split_statements(script)
        self._ask([*definitions, f"START {insert}"])

    def stop(self, folder: Path) -> str:
        """Stops that job with a canonical savepoint in the folder, and returns its path."""
        return str(self._ask([f"STOP {folder}"])[0][0]).removeprefix("file:")

    def _ask(self, statements: Sequence[str]) -> Table:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(statements), file=self.process.stdin, flush=True)
        answered = select.select([self.process.stdout], [], [], self.timeout)[0]
        if not (line := self.process.stdout.readline() if answered else ""):
            self.close()
            raise TimeoutError("Flink gave no answer; is the input bounded?")
        reply = json.loads(line)
        if "error" in reply:
            raise FlinkError(reply["error"])
        return list(reply["table"])

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
