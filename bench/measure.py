"""Measures Millrace from Kafka, beside Apache Flink if asked. docs/performance.md has the method.

everyday       the everyday jobs' events for each CPU-second, and their memory
everyday-check compare their final tables with Flink's
steady         their CPU and memory at 5,000 events a second
floor          their distance from a program that only fetches and produces
check          compare the Nexmark queries' final tables with Flink's
time           their events for each CPU-second, and their memory
java           the same for q14 and q21 with a function in Java
scaling        their CPU for a tenth of the events, and for all
resume         their speed after a restore half way
growth         the CPU of each kind of operator for ten times the rows, with ties, hot keys and disorder
large-state    a GROUP BY and a join whose state is ten times the memory budget
endurance      ten minutes of two joins with a TTL, under a small budget
increment      a checkpoint after 1% of 2 GB has changed
backpressure   checkpoints behind a slow sink
latency        from Kafka through a GROUP BY to Kafka
idle           the CPU of a job without input
chart          draw docs/nexmark.svg from the table in docs/performance.md
"""

import argparse
import sys

import chart
import checkpoints
import endurance
import growth
import latency
from devkit import kafka
from engines import set_all
from everyday import backlog, floor, steady
from everyday.workload import read_jobs
from nexmark import throughput, with_java
from nexmark.check import check_all
from nexmark.workload import read_queries

EVERYDAY_ACTIONS = ["everyday", "everyday-check", "steady", "floor"]
ACTIONS = ["check", "time", "java", "scaling", "resume", "large-state", "increment", "backpressure", "latency", "idle"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "action", choices=[*EVERYDAY_ACTIONS, *ACTIONS, "endurance", "growth", "chart"], metavar="ACTION"
    )
    parser.add_argument("--only", type=lambda names: names.split(","), help="query names, separated by commas")
    parser.add_argument("--events", type=int, help="a million for an everyday job, and 5 million for Nexmark")
    parser.add_argument("--runs", type=int, default=3, help="of Millrace, whose median counts")
    parser.add_argument("--minutes", type=int, default=10, help="for endurance: at least 2")
    parser.add_argument("--flink", action="append", default=[], choices=["rocksdb", "hashmap"])
    parser.add_argument("--cluster", action="store_true", help="also on two task managers")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for time: in every script")
    parser.add_argument("-D", action="append", default=[], metavar="KEY=VALUE", help="for the process of Millrace")
    return parser.parse_args()


def measure_everyday(options: argparse.Namespace) -> int:
    known = read_jobs()
    jobs = [known[name] for name in options.only or (["copy", "leaders"] if options.action == "floor" else known)]
    events = options.events or 1_000_000
    match options.action:
        case "everyday-check":
            return backlog.check_all(jobs, options.D)
        case "steady":
            steady.measure_all(jobs, options.runs, bool(options.flink))
        case "floor":
            for job in jobs:
                floor.compare(job, events, options.runs)
        case "everyday":
            backlog.time_all(jobs, events, options.runs, ["cluster"] * options.cluster + options.flink, options.D)
    return 0


def main() -> int:
    options = parse_options()
    if options.action == "chart":
        chart.redraw()
        return 0
    if options.action == "growth":
        return 1 if growth.time_growth(options.only, options.D) else 0
    if options.action == "endurance":
        with kafka.broker(kafka.USUAL_JVM):
            for name in options.only or endurance.WORKS:
                endurance.measure(name, options.minutes, bool(options.flink))
        return 0
    if options.action in EVERYDAY_ACTIONS:
        with kafka.broker(kafka.USUAL_JVM):
            return measure_everyday(options)
    events = options.events or 5_000_000
    known = throughput.LARGE_STATE_QUERIES if options.action == "large-state" else read_queries()
    queries = {name: known[name] for name in options.only or known}
    with kafka.broker(kafka.USUAL_JVM):
        match options.action:
            case "check":
                return check_all(queries, options.D)
            case "time":
                others = ["cluster"] * options.cluster + options.flink
                settings = set_all(dict(setting.split("=", 1) for setting in options.set))
                throughput.time_all(queries, events, options.runs, others, options.D, settings)
            case "java":
                rewritten = with_java.rewrite(known)
                throughput.time_all(rewritten, events, options.runs, options.flink, options.D, with_java.declarations())
            case "scaling":
                throughput.time_scaling(queries, events, options.D)
            case "resume":
                checkpoints.measure_resuming(queries, events)
            case "large-state":
                for name in queries:
                    throughput.time_large_state(name, options.runs, bool(options.flink))
            case "increment":
                checkpoints.measure_increment()
            case "backpressure":
                checkpoints.measure_backpressure(events)
            case "latency":
                latency.measure_latency(options.runs, bool(options.flink))
            case "idle":
                latency.measure_idling()
    return 0


if __name__ == "__main__":
    sys.exit(main())
