"""Measures Millrace from Kafka, beside Apache Flink if asked. docs/performance.md has the method.

check          compare the Nexmark queries' final tables with Flink's
time           their events for each CPU-second, and their memory
scaling        their CPU for a tenth of the events, and for all
resume         their speed after a restore half way
growth         the CPU of each kind of operator for ten times the rows, with ties, hot keys and disorder
large-state    a GROUP BY and a join whose state is ten times the memory budget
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
import growth
import latency
import throughput
from check import check_all
from workload import read_queries

from devkit import kafka

ACTIONS = ["check", "time", "scaling", "resume", "large-state", "increment", "backpressure", "latency", "idle"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=[*ACTIONS, "growth", "chart"], metavar="ACTION")
    parser.add_argument("--only", type=lambda names: names.split(","), help="query names, separated by commas")
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--flink", action="append", default=[], choices=["rocksdb", "hashmap"])
    parser.add_argument("--cluster", action="store_true", help="for time: also on two task managers")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for time: in every script")
    parser.add_argument("-D", action="append", default=[], metavar="KEY=VALUE", help="for the process of Millrace")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if options.action == "chart":
        chart.redraw()
        return 0
    if options.action == "growth":
        return 1 if growth.time_growth(options.only, options.D) else 0
    known = throughput.LARGE_STATE_QUERIES if options.action == "large-state" else read_queries()
    queries = {name: known[name] for name in options.only or known}
    with kafka.broker():
        match options.action:
            case "check":
                return check_all(queries, options.D)
            case "time":
                others = ["cluster"] * options.cluster + options.flink
                settings = dict(setting.split("=", 1) for setting in options.set)
                throughput.time_all(queries, options.events, others, options.D, settings)
            case "scaling":
                throughput.time_scaling(queries, options.events, options.D)
            case "resume":
                checkpoints.measure_resuming(queries, options.events)
            case "large-state":
                for name in queries:
                    throughput.time_large_state(name, bool(options.flink))
            case "increment":
                checkpoints.measure_increment()
            case "backpressure":
                checkpoints.measure_backpressure(options.events)
            case "latency":
                latency.measure_latency(bool(options.flink))
            case "idle":
                latency.measure_idling()
    return 0


if __name__ == "__main__":
    sys.exit(main())
