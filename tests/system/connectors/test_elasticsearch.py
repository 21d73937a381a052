"""The Elasticsearch and OpenSearch sinks, against OpenSearch and against a stand-in that misbehaves."""

import base64
import json
import uuid
from contextlib import closing
from datetime import UTC, datetime

import pytest

from devkit.certificates import make_certificate
from devkit.cluster import millrace
from devkit.loopback_http import LoopbackServer
from devkit.opensearch import OpenSearch
from devkit.processes import free_port, wait_for
from devkit.tables import failure, file_options, rows, table

KEYED = "k INT PRIMARY KEY NOT ENFORCED, v STRING"
ONE_BY_ONE = {"sink.bulk-flush.max-actions": 1}
in_one_bulk_and_in_many = pytest.mark.parametrize("bulks", [{}, ONE_BY_ONE], ids=["one bulk", "many bulks"])


@pytest.fixture(scope="module")
def server():
    with closing(OpenSearch()) as server:
        yield server


@pytest.fixture
def index():
    return f"t{uuid.uuid4().hex[:8]}"


def sink(url, index, columns=KEYED, *options):
    return table("t", columns, {"connector": "elasticsearch-7", "hosts": url, "index": index}, *options)


def by_id(server, index):
    return {id: document for (_, id), document in server.documents(index).items()}


def changelog(folder, columns, *events):
    """The table `given`. Each event is a pair of the old row and the new one, either of which may be None."""
    lines = [{"op": "u" if old and new else "d" if old else "c", "before": old, "after": new} for old, new in events]
    (folder / "events").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return table("given", columns, file_options(folder / "events", "debezium-json"))


def numbers(last, rows_per_second=1_000_000):
    sequence = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": last}
    return table("numbers", "n INT", {"connector": "datagen", "rows-per-second": rows_per_second}, sequence)


class StandIn:
    """Stores the updates of bulk requests. `judge` takes an id, and gives the status of its item."""

    def __init__(self, judge=lambda id: 200, identity=None):
        self.judge, self.stored, self.requests, self.bulks = judge, {}, [], []
        self.refusals = []  # The statuses with which the next bulk requests are refused as a whole.
        self.http = LoopbackServer(self.answer, identity)
        self.url, self.close = self.http.url, self.http.close

    def answer(self, request):
        self.requests.append(request)
        if not request.body:
            return 200, b'{"version": {}}'
        if self.refusals:
            return self.refusals.pop(0), b"go away"
        lines = [json.loads(line) for line in request.body.splitlines()]
        self.bulks.append(ids := [heading["update"]["_id"] for heading in lines[::2]])
        items = []
        for id, update in zip(ids, lines[1::2], strict=True):
            items.append({"update": {"status": (status := self.judge(id))}})
            if status == 200:
                self.stored[id] = update["doc"]
            else:
                items[-1]["update"]["error"] = {"type": "trouble", "reason": f"number {status}"}
        return 200, json.dumps({"items": items}).encode()


@pytest.mark.parametrize("connector", ["elasticsearch-7", "elasticsearch-8", "opensearch", "opensearch-2"])
def test_rows_without_a_key_are_appended(server, index, connector):
    options = {"connector": connector, "json.timestamp-format.standard": "ISO-8601"}
    row = "('a', TIMESTAMP '2024-02-29 01:02:03')"
    rows(sink(server.url, index, "v STRING, seen TIMESTAMP(0)", options) + f"INSERT INTO t VALUES {row}, {row}")
    assert list(server.documents(index).values()) == [{"v": "a", "seen": "2024-02-29T01:02:03"}] * 2


@in_one_bulk_and_in_many
def test_changes_are_applied_by_key_and_other_writers_fields_stay(server, index, tmp_path, bulks):
    for id in "123":
        server.call("PUT", f"/{index}/_doc/{id}", {"other": True})
    a, b, c, gone = ({"k": k, "v": "old"} for k in range(1, 5))
    events = [(None, a), (None, b), (None, c), (None, gone), (a, a | {"v": None}), (b, None), (c, None), (gone, None)]
    given = changelog(tmp_path, KEYED, *events, (None, c | {"v": "new"}))
    rows(given + sink(server.url, index, KEYED, bulks) + "INSERT INTO t TABLE given")
    assert by_id(server, index) == {"1": {"k": 1, "v": None, "other": True}, "3": {"k": 3, "v": "new"}}


def test_ids_are_those_of_flink(server, index):
    values = {
        "BOOLEAN": ("TRUE", "true"),
        "BIGINT": ("-7", "-7"),
        "DOUBLE": ("1e7", "1.0E7"),
        "FLOAT": ("CAST(1 AS FLOAT)", "1.0"),
        "DECIMAL(5, 2)": ("100", "100.00"),
        "DATE": ("DATE '2024-02-29'", "2024-02-29"),
        "TIME(0)": ("TIME '14:15:00'", "14:15"),
        "TIMESTAMP(0)": ("TIMESTAMP '2024-02-29 00:00:10'", "2024-02-29T00:00:10"),
        "TIMESTAMP(3)": ("TIMESTAMP '2024-02-29 01:02:00.5'", "2024-02-29T01:02:00.500"),
        "TIMESTAMP(9)": ("TIMESTAMP '1969-02-28 01:02:03.0001'", "1969-02-28T01:02:03.000100"),
        "TIMESTAMP_LTZ(3)": ("TO_TIMESTAMP_LTZ(60000, 3)", "1970-01-01T00:01"),
    }
    columns = ", ".join(f"c{i} {type}" for i, type in enumerate(values))
    key = f"PRIMARY KEY ({', '.join(f'c{i}' for i in range(len(values)))}) NOT ENFORCED"
    script = sink(server.url, index, f"{columns}, {key}", {"document-id.key-delimiter": "$"})
    insert = f"INSERT INTO t SELECT {', '.join(sql for sql, _ in values.values())}"
    rows("SET 'table.local-time-zone' = 'Asia/Tokyo';" + script + insert)
    assert list(by_id(server, index)) == ["$".join(text for _, text in values.values())]


def test_text_stays_text(server, index, tmp_path):
    words = ['"}}\n{"delete":{"_index":"x","_id":"1"}}', "a/b?c#d %2F", "back\\slash\t", "Zoë 🦆"]
    columns = "k STRING PRIMARY KEY NOT ENFORCED, v STRING"
    given = changelog(tmp_path, columns, *((None, {"k": word, "v": word}) for word in words))
    rows(given + sink(server.url, index, columns) + "INSERT INTO t TABLE given")
    assert by_id(server, index) == {word: {"k": word, "v": word} for word in words}
    by_value = sink(server.url, "{v}") + f"INSERT INTO t VALUES (1, '<{index}-{{now/d}}>')"
    assert "the name of an index cannot hold '<'" in failure(by_value)


@in_one_bulk_and_in_many
def test_a_row_leaves_its_old_index(server, index, tmp_path, bulks):
    moved, back, gone = ({"k": k, "v": "a"} for k in range(3))
    events = [(None, moved), (None, back), (None, gone | {"v": "c"}), (moved, moved | {"v": None})]
    events += [(back, back | {"v": "b"}), (back | {"v": "b"}, back), (gone | {"v": "c"}, None)]
    script = changelog(tmp_path, KEYED, *events) + sink(server.url, index + "-{v}", KEYED, bulks)
    rows(script + "INSERT INTO t TABLE given")
    assert set(server.documents(f"{index}-*")) == {(f"{index}-null", "0"), (f"{index}-a", "1")}


def test_the_row_of_an_aggregate_leaves_its_old_index(server, index):
    script = numbers(30) + sink(server.url, index + "-{tens}", "k INT PRIMARY KEY NOT ENFORCED, tens INT", ONE_BY_ONE)
    rows(script + "INSERT INTO t SELECT MOD(n, 2), MAX(n) / 20 FROM numbers GROUP BY MOD(n, 2)")
    assert set(server.documents(f"{index}-*")) == {(f"{index}-1", "0"), (f"{index}-1", "1")}


def test_an_index_is_named_after_times(server, index):
    pattern = index + "-{d|}-{local|yyyy.MM.dd.HH}-{instant|HH}-{clock|HHmm}-{d}-{now()|yyyy}"
    columns = "d DATE, `local` TIMESTAMP(3), instant TIMESTAMP_LTZ(3), clock TIME(0)"
    values = "DATE '1970-01-03', TIMESTAMP '2024-02-29 23:00:00', TO_TIMESTAMP_LTZ(0, 3), TIME '04:05:06'"
    years = {datetime.now(UTC).year + ahead for ahead in (0, 1)}
    rows(
        "SET 'table.local-time-zone' = 'Asia/Tokyo';"
        + sink(server.url, pattern, columns)
        + f"INSERT INTO t SELECT {values}"
    )
    ((name, _),) = server.documents(f"{index}-*")
    assert name in {f"{index}-1970_01_03-2024.02.29.23-09-0405-2-{year}" for year in years}


def test_a_map_keeps_no_stale_keys(server, index):
    server.call("PUT", f"/{index}/_doc/1", {"other": True})
    script = sink(server.url, index, "k INT PRIMARY KEY NOT ENFORCED, r ROW<m MAP<STRING, INT>>, v STRING")
    for key, v in [("a", "'old'"), ("b", "CAST(NULL AS STRING)")]:
        script += f"INSERT INTO t SELECT k, ROW(MAP['{key}', k]), {v} FROM (VALUES (1), (2)) AS given (k);"
    rows(script)
    expected = {str(k): {"k": k, "r": {"m": {"b": k}}, "v": None} for k in (1, 2)}
    assert by_id(server, index) == expected | {"1": expected["1"] | {"other": True}}


@in_one_bulk_and_in_many
def test_nulls_that_are_left_out_keep_the_stored_values(server, index, bulks):
    columns = KEYED + ", r ROW<x INT, y INT>"
    script = sink(server.url, index, columns, bulks, {"json.encode.ignore-null-fields": "true"})
    values = "IF(n = 1, 'kept', CAST(NULL AS STRING)), ROW(NULLIF(n, 2), NULLIF(n, 1))"
    rows(numbers(2) + script + f"INSERT INTO t SELECT 1, {values} FROM numbers")
    assert by_id(server, index) == {"1": {"k": 1, "v": "kept", "r": {"x": 1, "y": 2}}}


def test_a_rejected_document_is_named_or_dropped(server, index):
    server.call("PUT", f"/{index}", {"mappings": {"properties": {"v": {"type": "integer"}}}})
    columns = "k STRING PRIMARY KEY NOT ENFORCED, v STRING"
    message = failure(sink(server.url, index, columns) + "INSERT INTO t VALUES ('a', '1'), ('b', 'many')")
    assert f"the document 'b' to the index '{index}': mapper_parsing_exception" in message and "many" in message
    assert "its id is empty" in failure(sink(server.url, index, columns) + "INSERT INTO t VALUES ('', '1')")

    lenient = sink(server.url, index, columns, {"failure-handler": "ignore"})
    done = millrace("run", "-e", lenient + f"INSERT INTO t VALUES ('c', 'many'), ('{'x' * 513}', '1'), ('d', '2')")
    assert done.returncode == 0 and "it is dropped" in done.stderr and set(by_id(server, index)) == {"a", "d"}

    server.call("POST", f"/{index}/_close")
    assert "index_closed_exception" in failure(lenient + "INSERT INTO t VALUES ('e', '3')")


def test_a_dropped_document_takes_no_other_change_with_it(server, index):
    server.call("PUT", f"/{index}", {"mappings": {"properties": {"v": {"type": "integer"}}}})
    columns = "k INT PRIMARY KEY NOT ENFORCED, v STRING, m MAP<STRING, INT>"
    repeated = "MAP_FROM_ARRAYS(ARRAY[CAST(NULL AS STRING), 'null'], ARRAY[1, 2])"
    values = f"VALUES (1, '7', MAP['a', 1]), (1, 'bad', MAP['a', 1]), (2, '8', {repeated}), (3, '9', MAP['a', 1])"
    options = {"failure-handler": "ignore", "json.map-null-key.mode": "LITERAL"}
    rows(sink(server.url, index, columns, options) + f"INSERT INTO t {values}")
    assert {id: document["v"] for id, document in by_id(server, index).items()} == {"1": "7", "3": "9"}


def test_the_index_is_exact_after_a_crash(server, index, start_cluster):
    cluster = start_cluster(workers=1)
    # Only checkpoints send anything.
    unlimited = dict.fromkeys([f"sink.bulk-flush.{limit}" for limit in ("max-actions", "max-size", "interval")], 0)
    script = numbers(3000, 1000) + sink(server.url, index, "k INT PRIMARY KEY NOT ENFORCED, total BIGINT", unlimited)
    counts = "INSERT INTO t SELECT n / 10, COUNT(*) FROM numbers GROUP BY n / 10"
    job = cluster.submit("SET 'parallelism.default' = '2';" + script + counts)
    wait_for("a document", lambda: by_id(server, index))
    cluster.wait_for_checkpoint(job)
    cluster.workers[0].kill()
    cluster.workers[0].start()
    cluster.wait_for_state(job, "FINISHED")
    totals = {document["k"]: document["total"] for document in by_id(server, index).values()}
    assert totals == dict.fromkeys(range(300), 10) | {0: 9, 300: 1}


def test_a_quiet_job_sends_its_rows_after_the_interval(start_cluster, tmp_path):
    (given := tmp_path / "given").mkdir()
    (given / "rows").write_text("1,a\n")
    source = table("given", "k INT, v STRING", file_options(given, "csv"), {"source.monitor-interval": "1 h"})
    cluster = start_cluster({"execution.checkpointing.interval": "1 h"}, workers=1)
    with closing(StandIn()) as stand_in:
        script = source + sink(stand_in.url, "i", KEYED, {"sink.bulk-flush.interval": "100 ms"})
        cluster.submit("SET 'parallelism.default' = '1';" + script + "INSERT INTO t TABLE given")
        wait_for("the document", lambda: stand_in.stored, timeout=30)


def test_only_failed_items_are_sent_again_and_no_key_is_reordered():
    statuses = {"1": [429, 503], "2": [200, 429]}
    with closing(StandIn(lambda id: (statuses.get(id) or [200]).pop(0))) as stand_in:
        stand_in.refusals = [429]
        script = numbers(8) + sink(stand_in.url, "i", KEYED, {"sink.bulk-flush.max-actions": 3})
        rows(script + "INSERT INTO t SELECT ARRAY[1, 2, 1, 3, 1, 2, 2, 4][n], CAST(n AS STRING) FROM numbers")
    assert stand_in.bulks == [["1", "2", "3"], ["1"], ["1"], ["1", "2", "4"], ["2"]]
    assert {id: document["v"] for id, document in stand_in.stored.items()} == {"1": "5", "2": "7", "3": "4", "4": "8"}


@pytest.mark.parametrize(
    "options, status, tries",
    [
        ({"sink.bulk-flush.backoff.max-retries": 2}, 429, 3),
        ({"sink.bulk-flush.backoff.strategy": "DISABLED"}, 429, 1),
        ({"sink.bulk-flush.backoff.max-retries": 2, "failure-handler": "retry-rejected"}, 500, 3),
        ({"failure-handler": "ignore"}, 403, 1),
    ],
)
def test_retries_end(options, status, tries):
    with closing(StandIn(lambda id: status)) as stand_in:
        script = "SET 'restart-strategy.type' = 'none';" + sink(stand_in.url, "i", KEYED, options)
        message = failure(script + "INSERT INTO t VALUES (1, 'a')")
    assert f"the document '1' to the index 'i': trouble: number {status}" in message and len(stand_in.bulks) == tries


def test_retry_rejected_outwaits_an_overloaded_server():
    statuses = [429] * 5 + [200]
    options = {"failure-handler": "retry-rejected", "sink.bulk-flush.backoff.strategy": "DISABLED"}
    with closing(StandIn(lambda id: statuses.pop(0))) as stand_in:
        script = sink(stand_in.url, "i", KEYED, options, {"sink.bulk-flush.backoff.delay": "1 ms"})
        rows("SET 'restart-strategy.type' = 'none';" + script + "INSERT INTO t VALUES (1, 'a')")
    assert list(stand_in.stored) == ["1"]


def test_hosts_that_are_down_are_passed_over(server, index):
    with closing(LoopbackServer(lambda request: (503, b""), None)) as unwell:
        hosts = f"http://127.0.0.1:{free_port()}; {unwell.url};{server.url}/"
        script = sink(hosts, index, KEYED, {"sink.bulk-flush.backoff.strategy": "DISABLED"})
        rows(script + "INSERT INTO t VALUES (1, 'a')")
    assert list(by_id(server, index)) == ["1"]


def test_a_login_a_prefix_and_a_trust_store_are_used(tmp_path, monkeypatch):
    certificate, identity = make_certificate(tmp_path, "search")
    monkeypatch.setenv("MILLRACE_SECRET_SEARCH", "open: sesame")
    options = {"username": "ada", "password": "${secret:search}", "connection.path-prefix": "v1/a b?/"}
    insert = "INSERT INTO t VALUES (1, 'a')"
    with closing(StandIn(identity=identity)) as stand_in:
        assert "ssl.truststore.location" in failure(sink(stand_in.url, "i", KEYED, options) + insert)
        rows(sink(stand_in.url, "i", KEYED, options, {"ssl.truststore.location": certificate}) + insert)
    assert [each.path.partition("?")[0] for each in stand_in.requests] == ["/v1/a%20b%3F/", "/v1/a%20b%3F/_bulk"]
    logins = {each.headers["Authorization"] for each in stand_in.requests}
    assert logins == {"Basic " + base64.b64encode(b"ada:open: sesame").decode()}


def test_submission_says_what_is_wrong_with_the_cluster(monkeypatch):
    insert = "INSERT INTO t VALUES (1, 'a')"
    for status, body, cause in [(401, b"", "check 'username' and 'password'"), (200, b"<p>", "neither Elasticsearch")]:
        with closing(LoopbackServer(lambda request, answer=(status, body): answer, None)) as other:
            assert cause in failure(sink(other.url, "i") + insert)
    monkeypatch.setenv("MILLRACE_SECRET_HOSTS", f"http://127.0.0.1:{free_port()};http://127.0.0.1:{free_port()}")
    message = failure(sink("${secret:hosts}", "i") + insert)
    assert "cannot reach address 2 of 'hosts'" in message and "127.0.0.1" not in message


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"hosts": "localhost:9200"}, "has no http or https URL as its address 1"),
        ({"hosts": "http://ada:sesame@127.0.0.1:1"}, "has a login in its address 1"),
        ({"index": "a-{w}"}, "reads `w`, which is not a physical column"),
        ({"index": "a-{v"}, "never closed"),
        ({"index": "a,b"}, "has ','"),
        ({"index": "a-{v|yyyy}"}, "cannot apply a date pattern to `v`"),
        ({"index": "a-{now()}"}, "needs a date pattern"),
        ({"index": "a-{now()|yyyy}"}, "accepts only inserts"),
        ({"index": "Orders"}, "a capital letter"),
        ({"username": "ada"}, "'password' is required together with 'username'"),
        ({"format": "csv"}, "a document is written as 'json'"),
        ({"json.ignore-parse-error": "true"}, "did you mean 'json.ignore-parse-errors'"),
        ({"failure-handler": "com.example.Handler"}, "use 'fail', 'ignore' or 'retry-rejected'"),
        ({"sink.delivery-guarantee": "exactly-once"}, "an index has no transactions"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    script = numbers(1) + sink(f"http://127.0.0.1:{free_port()}", "i", KEYED, options)
    assert cause in failure(script + "INSERT INTO t SELECT MOD(n, 2), MAX('a') FROM numbers GROUP BY MOD(n, 2)")
