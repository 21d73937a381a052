"""Events for each CPU-second."""

import base64
import random
import statistics
import subprocess
from collections.abc import Mapping, Sequence

from comparison import Comparison
from devkit.tables import BOUNDED, table, topic_options
from engines import DISCARDING, flink_settings, median_run, rate, run_millrace, set_all, time_cluster, time_flink
from nexmark.workload import PARTITIONS, produce_lines, tables, topic_with
from topics import brokers, filled_once

LARGE_STATE_BUDGET_MIB, PAYLOAD_BYTES = 128, 400
# Each keeps over ten times the budget in payloads alone.
LARGE_STATE_EVENTS = 5_000_000
LARGE_STATE_PATIENCE = 8  # Flink is stopped at this many times Millrace's CPU.
LARGE_STATE_QUERIES = {
    "group-by": "SELECT k, COUNT(*) AS n, MAX(payload) AS payload FROM scattered GROUP BY k;",
    "join": """SELECT l.k, l.payload, r.payload AS other FROM scattered l JOIN scattered r ON l.k = r.k
        WHERE l.side = 0 AND r.side = 1;""",
}


def time_all(
    queries: Mapping[str, str],
    events: int,
    runs: int,
    others: Sequence[str],
    definitions: Sequence[str],
    prelude: str,
) -> None:
    """`others` are Flink's state backends, and "cluster". The prelude has statements for every script."""

    def script(query: str, count: int, more_settings: str = "") -> str:
        return tables(topic_with(count)) + prelude + more_settings + DISCARDING + query

    def time_other(other: str, query: str) -> float:
        if other == "cluster":
            return statistics.median(time_cluster(script(query, events)) for _ in range(runs))
        return time_flink(lambda count: script(query, count, flink_settings(other)), events)

    comparison = Comparison()
    for name, query in queries.items():
        ours = median_run([run_millrace(script(query, events), definitions) for _ in range(runs)])
        comparison.add(name, events, ours, {other: time_other(other, query) for other in others})
    comparison.print_means()


def time_scaling(queries: Mapping[str, str], events: int, definitions: Sequence[str]) -> None:
    for name, query in queries.items():
        few, many = (
            run_millrace(tables(topic_with(count)) + DISCARDING + query, definitions).cpu_seconds
            for count in (events // 10, events)
        )
        print(f"{name}\t{few:.2f} CPU-s, and {many:.2f} for ten times the events ({many / few:.1f}x)", flush=True)


def send_scattered(topic: str, events: int) -> None:
    generator = random.Random(1)
    for partition in range(PARTITIONS):
        with subprocess.Popen(produce_lines(topic, partition), stdin=subprocess.PIPE) as producer:
            assert producer.stdin
            for number in range(events // PARTITIONS):
                payload = base64.b64encode(generator.randbytes(PAYLOAD_BYTES // 4 * 3))
                key = generator.randrange(events * 6 // 5)
                producer.stdin.write(b'{"k":%d,"side":%d,"payload":"%s"}\n' % (key, number % 2, payload))


def time_large_state(name: str, runs: int, with_flink: bool) -> None:
    def script(count: int, more_settings: str = "") -> str:
        topic = filled_once(f"scattered-{count}", PARTITIONS, lambda topic: send_scattered(topic, count))
        source = table("scattered", "k BIGINT, side INT, payload STRING", topic_options(brokers(), topic), BOUNDED)
        return tables(topic) + more_settings + source + DISCARDING + LARGE_STATE_QUERIES[name]

    events, budget = LARGE_STATE_EVENTS, f"{LARGE_STATE_BUDGET_MIB}m"
    ours = median_run([run_millrace(script(events), [f"millrace.memory.budget={budget}"]) for _ in range(runs)])
    line = f"{name}\tmillrace {rate(events, ours.cpu_seconds)} in {ours.resident_mib} of {LARGE_STATE_BUDGET_MIB} MiB"
    if with_flink:
        # Without this, Flink reads whole indexes and filters again and again through its small block cache.
        settings = flink_settings("rocksdb", budget)
        settings += set_all({"state.backend.rocksdb.memory.partitioned-index-filters": "true"})
        try:
            theirs = time_flink(lambda count: script(count, settings), events, LARGE_STATE_PATIENCE * ours.cpu_seconds)
            line += f"\trocksdb {rate(events, theirs)} ({theirs / ours.cpu_seconds:.2f}x the CPU)"
        except TimeoutError:
            line += f"\trocksdb had not finished at {LARGE_STATE_PATIENCE}x the CPU"
    print(line, flush=True)
