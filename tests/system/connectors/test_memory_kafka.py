"""Kafka messages that are far larger decompressed, or decoded, than they are fetched."""

import json

from confluent_kafka import Producer

from devkit import kafka
from devkit.memory import result_within
from devkit.tables import BOUNDED, table, topic_options

BATCH = "SET 'execution.runtime-mode' = 'batch';"


def test_a_fetch_is_bounded_by_what_it_decompresses_to(brokers):
    topic = kafka.create_topic(brokers, 1)
    producer = Producer({**kafka.client_settings(brokers), "compression.type": "zstd"})
    for number in range(500):
        producer.produce(topic, json.dumps({"n": number, "pad": "x" * 900_000}))
    assert producer.flush(120) == 0
    script = BATCH + table("t", "n INT, pad STRING", topic_options(brokers, topic), BOUNDED)
    totals = result_within(64, script + "SELECT COUNT(DISTINCT n), SUM(CHAR_LENGTH(pad)) FROM t")
    assert totals == [500, 500 * 900_000]


def test_a_fetch_whose_rows_fill_many_batches_gives_each_row_once(brokers):
    topic = kafka.create_topic(brokers, 3)
    value = "[" + "{}," * 99 + '{"c7":1}]'
    kafka.produce(brokers, topic, ({"value": value, "partition": number % 3} for number in range(3000)))
    names = [f"c{i}" for i in range(100)]
    columns = ", ".join(f"{name} BIGINT" for name in names) + ", `offset` BIGINT METADATA"
    script = BATCH + table("t", columns, topic_options(brokers, topic), BOUNDED)
    totals = result_within(64, script + f"SELECT COUNT(*), SUM(COALESCE({', '.join(names)}) * `offset`) FROM t")
    assert totals == [300_000, 3 * sum(range(1000))]


def test_a_subtask_with_only_an_empty_partition_holds_no_other_back(brokers, start_cluster):
    topic = kafka.create_topic(brokers, 2)
    value = json.dumps({"pad": "x" * 10_000, "ts": "2024-05-01 10:00:00"})
    kafka.produce(brokers, topic, ({"value": value, "partition": 0} for _ in range(2000)))
    cluster = start_cluster({"millrace.memory.budget": "64 mb"}, workers=1)
    columns = "pad STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
    source = table("t", columns, topic_options(brokers, topic), {"scan.startup.mode": "earliest-offset"})
    job = cluster.submit(f"""SET 'parallelism.default' = '2'; {source}
        {table("sink", "pad STRING", {"connector": "blackhole"})} INSERT INTO sink
        SELECT MAX(pad) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end""")
    cluster.manager.wait_until(
        "every row", lambda: sum(subtask["write-records"] for subtask in cluster.subtasks(job, "Scan t")) == 2000
    )
