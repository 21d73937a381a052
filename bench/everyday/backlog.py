"""The everyday jobs over topics that were filled beforehand."""

import statistics
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory

from comparison import Comparison
from devkit.changes import final_rows, from_csv
from devkit.flink import Flink
from engines import Run, flink_settings, median_run, run_millrace, time_cluster, time_flink
from everyday.workload import PARTITIONS, Job, backlog_of, script
from topics import passing_topic

CHECKED_EVENTS, WARM_UP_EVENTS = 20_000, 200_000


def run_job(job: Job, events: int, definitions: Sequence[str]) -> Run:
    with passing_topic(PARTITIONS) as output:
        return run_millrace(script(job.statements, backlog_of(job, events), output), definitions)


def time_other(other: str, job: Job, events: int, runs: int) -> float:
    with ExitStack() as outputs:

        def script_for(count: int, settings: str = "") -> str:
            output = outputs.enter_context(passing_topic(PARTITIONS))
            return script(settings + job.statements, backlog_of(job, count), output)

        if other == "cluster":
            return statistics.median(time_cluster(script_for(events)) for _ in range(runs))
        return time_flink(lambda count: script_for(count, flink_settings(other)), events, warm_up_events=WARM_UP_EVENTS)


def time_all(jobs: Iterable[Job], events: int, runs: int, others: Sequence[str], definitions: Sequence[str]) -> None:
    """`others` are Flink's state backends, and "cluster"."""
    comparison = Comparison()
    for job in jobs:
        ours = median_run([run_job(job, events, definitions) for _ in range(runs)])
        theirs = {other: time_other(other, job, events, runs) for other in others}
        comparison.add(job.name, job.input_size(events), ours, theirs)
    comparison.print_means()


def check_all(jobs: Sequence[Job], definitions: Sequence[str]) -> int:
    """Runs both engines, and compares their final tables."""
    failed = 0
    with closing(Flink(timeout=600)) as flink, TemporaryDirectory() as folder:
        for job in jobs:
            inputs = backlog_of(job, CHECKED_EVENTS)
            for_flink = script(flink_settings("rocksdb") + job.query, inputs, "unwritten")
            expected = final_rows(flink.run(for_flink.replace("${DIR}", folder)))
            actual = final_rows(from_csv(run_millrace(script(job.query, inputs, "unwritten"), definitions).output))
            if actual != expected or len(expected) < 2:
                first = next((pair for pair in zip(expected, actual, strict=False) if pair[0] != pair[1]), "")
                print(f"FAIL {job.name}: Flink has {len(expected) - 1} rows, and Millrace {len(actual) - 1} {first}")
                failed += 1
    print(f"{len(jobs) - failed} passed, {failed} failed")
    return 1 if failed else 0
