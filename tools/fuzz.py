"""Fuzzes the SQL planner and the decoders of formats and of databases' logs with libFuzzer, from valid samples."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from devkit.cases import read_cases
from devkit.cluster import millrace
from devkit.database_logs import binlog_samples, pgoutput_samples
from devkit.paths import BUILD, ROOT

TARGETS = ["sql", "csv", "json", "json-readers", "avro", "pgoutput", "binlog"]
# An input's cost is mostly its allocations. To see where a failing input's memory came from, run it without these.
QUICK_ASAN = (
    "malloc_context_size=0:quarantine_size_mb=8:detect_stack_use_after_return=0:allocator_release_to_os_interval_ms=-1"
)
QUICK_FLAGS = ["-purge_allocator_interval=-1", "-entropic=0"]
SAMPLE = """
SELECT n = 1 AS flag, CAST(n AS TINYINT) AS tiny, n * 3000000000 AS big, n / 7e0 AS ratio,
  CAST(n * 12.34 AS DECIMAL(10, 2)) AS price, text AS name, CAST(text AS BYTES) AS `blob`, DATE '2024-02-29' AS born,
  TIME '06:30:00' AS alarm, TIMESTAMP '2024-05-06 10:00:00.123' AS seen, ARRAY[text, 'b'] AS tags,
  CAST(ROW(n, 0.5) AS ROW<x INT, y FLOAT>) AS point {more}
FROM (VALUES (1, 'plain'), (-2, 'a "quoted", é😀; text'), (CAST(NULL AS INT), CAST(NULL AS STRING))) AS t(n, text)
"""


def sample_file(format_name: str, options: str = "") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        query = SAMPLE.format(more="" if format_name == "csv" else ", MAP['k', ARRAY[n, 2]] AS counts")
        table = f"'connector' = 'filesystem', 'path' = '{folder}', 'format' = '{format_name}' {options}"
        done = millrace("run", "-e", f"CREATE TABLE sample WITH ({table}) AS {query}")
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return next(Path(folder).glob("part-*")).read_bytes()


def seeds(target: str) -> list[bytes]:
    if target == "sql":
        paths = sorted((ROOT / "tests/conformance/cases").glob("*.cases"))
        return [case.script.replace("${", "{").encode() for path in paths for case in read_cases(path)]
    if target in ("pgoutput", "binlog"):
        return pgoutput_samples() if target == "pgoutput" else binlog_samples()
    if target != "avro":
        whole = sample_file(target.removesuffix("-readers"))
        return [whole, *whole.splitlines()]
    files = [sample_file("avro", f", 'avro.codec' = '{codec}'") for codec in ("null", "deflate", "snappy")]
    # A block follows the header's marker, with which the file ends too. Its records are messages.
    block = files[0].split(files[0][-16:])[1]
    return [*files, *(block[skipped:] for skipped in (2, 3))]


def fuzz(target: str, folder: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    """The corpus grows in `folder`, beside which an input that fails is saved."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (folder / f"seed-{number}").write_bytes(seed)
    limits = ["-max_len=4096", "-timeout=60", "-malloc_limit_mb=1024", f"-artifact_prefix={folder}-"]
    command = [str(BUILD / "fuzz"), *limits, *QUICK_FLAGS, *flags, str(folder)]
    settings = {"MILLRACE_FUZZ": target, "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:{QUICK_ASAN}"}
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, errors="replace")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    options = parser.parse_args()
    for target in options.targets or TARGETS:
        if target not in TARGETS:
            parser.error(f"there is no target '{target}'")
        done = fuzz(target, BUILD / "corpus" / target, f"-max_total_time={options.seconds}")
        print(f"{target}:", done.stderr[-8000:] if done.returncode else done.stderr.splitlines()[-1], flush=True)
        if done.returncode:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
