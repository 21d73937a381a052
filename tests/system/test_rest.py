"""Flink's SQL Gateway routes, as a client written for Flink calls them."""

import http.client
import json
import socket
import urllib.error

import pytest


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(workers=1)


def open_session(cluster, **properties):
    return "/v2/sessions/" + cluster.call("POST", "/v2/sessions", {"properties": properties})["sessionHandle"]


def execute(cluster, session, statement):
    operation = cluster.call("POST", session + "/statements", {"statement": statement})["operationHandle"]
    pages, uri = [], f"{session}/operations/{operation}/result/0"
    while uri:
        pages.append(cluster.call("GET", uri))
        uri = pages[-1].get("nextResultUri")
    return [page for page in pages if page["resultType"] != "NOT_READY"]


def test_a_query_comes_back_in_pages_of_typed_changes(cluster):
    session = open_session(cluster)
    execute(cluster, session, "CREATE TEMPORARY VIEW t AS SELECT * FROM (VALUES ('a', 1.5), ('a', 2.0)) AS v(k, x)")
    pages = execute(cluster, session, "SELECT k, MAX(x) AS top FROM t GROUP BY k")
    assert pages[-1]["resultType"] == "EOS" and pages[0]["isQueryResult"]
    assert pages[0]["results"]["columns"][1]["logicalType"] == {
        "type": "DECIMAL",
        "nullable": False,
        "precision": 2,
        "scale": 1,
    }
    assert [row for page in pages for row in page["results"]["data"]] == [
        {"kind": "INSERT", "fields": ["a", 1.5]},
        {"kind": "UPDATE_BEFORE", "fields": ["a", 1.5]},
        {"kind": "UPDATE_AFTER", "fields": ["a", 2.0]},
    ]


def test_sessions_are_apart_and_hide_their_secrets(cluster):
    first, second = open_session(cluster, **{"s3.secret-key": "hunter2"}), open_session(cluster)
    execute(cluster, first, "CREATE TEMPORARY VIEW mine AS SELECT 1")
    assert "hunter2" not in json.dumps(cluster.call("GET", first))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        execute(cluster, second, "SELECT * FROM mine")
    assert "mine" in json.load(refusal.value)["errors"][0]


def test_closing_a_session_cancels_its_query(cluster):
    session = open_session(cluster)
    execute(cluster, session, "CREATE TEMPORARY TABLE t (n INT) WITH ('connector' = 'datagen')")
    cluster.call("POST", session + "/statements", {"statement": "SELECT * FROM t"})
    job = cluster.manager.wait_until("the job", lambda: cluster.call("GET", "/jobs")["jobs"])[0]["id"]
    cluster.call("DELETE", session)
    cluster.wait_for_state(job, "CANCELED")


ENDLESS = "CREATE TEMPORARY TABLE t (s STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '10000000')"


def start(cluster, session, statement, **more):
    handle = cluster.call("POST", session + "/statements", {"statement": statement} | more)["operationHandle"]
    return f"{session}/operations/{handle}"


def first_page(cluster, operation):
    while (page := cluster.call("GET", operation + "/result/0"))["resultType"] == "NOT_READY":
        pass
    return page


def refusal_of(action, *arguments):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        action(*arguments)
    return json.load(refusal.value)["millrace"] | {"status": refusal.value.code}


def test_an_error_says_where_in_the_script_it_lies(cluster):
    script = "SELECT 1;\n-- 😀;\nSELECT '😀'; SELECT '😀', nothing\nFROM (VALUES (1))"
    *_, last = statements = cluster.call("POST", "/v2/split-script", {"script": script})["statements"]
    assert [each["text"].strip()[:8] for each in statements] == ["SELECT 1", "SELECT '", "SELECT '"]
    operation = start(cluster, open_session(cluster), last["text"], millrace={"firstLine": last["firstLine"]})
    position = refusal_of(first_page, cluster, operation)["position"]
    assert position == {"line": 3, "column": 27, "endLine": 3, "endColumn": 34}
    assert cluster.call("GET", operation + "/status") == {"status": "ERROR"}


def test_words_are_completed_by_their_place(cluster):
    session = open_session(cluster)
    for statement in "CREATE TABLE orders (id INT, `user` ROW<name STRING>)", "CREATE TABLE other (idle INT)":
        cluster.call("POST", session + "/configure-session", {"statement": statement})
    for typed, candidates in {
        "sel|": ["select"],
        "SELECT '😀' FROM o| LIMIT 1": ["orders", "other"],
        "SELECT id|": ["id", "idle"],
        "SELECT id| FROM orders": ["id"],
        "SELECT o.| FROM other JOIN orders AS o": ["`user`", "id"],
        "SELECT `user`.n| FROM orders": ["name"],
        "SELECT CHAR_L|": ["CHAR_LENGTH"],
        "SELECT 'id|": [],
    }.items():
        position = len(typed.split("|")[0].encode("utf-16-le")) // 2
        body = {"statement": typed.replace("|", ""), "position": position}
        assert cluster.call("GET", session + "/complete-statement", body) == {"candidates": candidates}, typed


def test_a_script_is_deployed_as_a_whole_and_only_where_that_is_asked_for(cluster):
    session = open_session(cluster)
    insert = "CREATE TABLE sink WITH ('connector' = 'blackhole') AS SELECT 1 AS n"
    body = {"script": f"SET 'parallelism.default' = '1'; {insert};", "executionConfig": {"pipeline.name": "whole"}}
    job = cluster.call("POST", session + "/scripts", body)["clusterID"]
    assert cluster.wait_for_state(job, "FINISHED")["name"] == "whole"
    assert refusal_of(cluster.call, "POST", session + "/scripts", {"script": insert + "; SELECT 1"})["status"] == 400
    assert refusal_of(cluster.call, "POST", session + "/configure-session", {"statement": insert})["status"] == 400
    assert len(cluster.call("GET", "/jobs")["jobs"]) == 1


def test_a_query_that_nobody_reads_is_cancelled_though_its_session_lives(start_cluster):
    cluster = start_cluster({"millrace.gateway.fetch-timeout": "1 s"}, workers=1)
    session = open_session(cluster)
    execute(cluster, session, ENDLESS)
    operation = start(cluster, session, "SELECT * FROM t")
    cluster.wait_for_state(first_page(cluster, operation)["jobID"], "CANCELED")
    assert "went unread" in refusal_of(cluster.call, "GET", operation + "/result/1")["message"]


def test_the_session_of_a_client_that_has_vanished_is_closed_with_its_query(start_cluster):
    cluster = start_cluster({"sql-gateway.session.idle-timeout": "3 s"}, workers=1)
    session = open_session(cluster)
    execute(cluster, session, ENDLESS)
    cluster.wait_for_state(first_page(cluster, start(cluster, session, "SELECT * FROM t"))["jobID"], "CANCELED")
    assert refusal_of(cluster.call, "GET", session)["status"] == 404


def test_a_query_pauses_while_its_client_is_slow_and_ends_at_its_time_limit(start_cluster):
    cluster = start_cluster(workers=1, settings={"execution.checkpointing.interval": "0"})
    session = open_session(cluster)
    execute(cluster, session, ENDLESS)
    job = first_page(cluster, start(cluster, session, "SELECT * FROM t"))["jobID"]
    timed = start(cluster, session, "SELECT COUNT(*) FROM t WHERE s = ''", executionTimeout=2000)
    cluster.manager.wait_until("the limit", lambda: cluster.call("GET", timed + "/status")["status"] == "TIMEOUT")
    rows = cluster.manager.wait_until("rows", lambda: cluster.job(job)["vertices"][0]["metrics"]["write-records"])
    assert rows * 100 < 8 << 20, "each row has 100 bytes"


def test_sessions_queries_and_waiting_statements_are_limited(start_cluster):
    cluster = start_cluster({"sql-gateway.session.max-num": "1", "millrace.gateway.max-queries": "1"}, workers=1)
    session = open_session(cluster)
    assert refusal_of(open_session, cluster)["status"] == 429
    execute(cluster, session, ENDLESS.replace("10000000", "1"))
    first_page(cluster, held := start(cluster, session, "SELECT * FROM t"))
    assert "max-queries" in refusal_of(execute, cluster, session, "SELECT 1")["hint"]
    cluster.call("POST", held + "/cancel")
    assert cluster.call("GET", held + "/status") == {"status": "CANCELED"}
    for _ in range(2):
        execute(cluster, session, "SELECT 1")

    blocking = "CREATE TABLE sink WITH ('connector' = 'blackhole') AS SELECT * FROM t"
    start(cluster, session, blocking, executionConfig={"table.dml-sync": "true"})
    large = "--" + "x" * (12 << 20)
    start(cluster, session, large)
    start(cluster, session, large)
    assert refusal_of(start, cluster, session, large)["status"] == 429


def test_paths_and_queries_are_decoded(cluster):
    session = open_session(cluster)
    assert cluster.call("GET", session.replace("-", "%2D").replace("sessions", "%73essions")) == cluster.call(
        "GET", session
    )
    assert "'a/b c'" in refusal_of(cluster.call, "GET", "/v2/sessions/a%2Fb%20c")["message"]
    operation = start(cluster, session, "SHOW CATALOGS")
    first_page(cluster, operation)
    assert cluster.call("GET", operation + "/result/0?row%46ormat=PLAIN%5FTEXT")["results"]["rowFormat"] == "PLAIN_TEXT"


def test_requests_may_follow_each_other_without_a_pause(cluster):
    chunked = b"POST /sessions HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    probe = b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    endless = b"x" * 20_000
    for last, status in (
        (b"nonsense\r\n\r\n", b"400"),
        (chunked + b"1;" + endless, b"400"),
        (b"GET /" + endless, b"413"),
    ):
        with socket.create_connection(("127.0.0.1", cluster.rest_port), timeout=60) as connection:
            connection.sendall(probe + chunked + b"1\r\n{\r\n1\r\n}\r\n0\r\n\r\n" + last)
            _, head, opened, refusal = connection.makefile("rb").read().split(b"HTTP/1.1 ")
        assert b"Content-Length: 2\r\n" in head and head.endswith(b"\r\n\r\n")
        assert b"sessionHandle" in opened and refusal.startswith(status)


@pytest.mark.parametrize(
    "method, path, body, headers, status",
    [
        ("GET", "/nothing", None, {}, 404),
        ("DELETE", "/overview", None, {}, 405),
        ("POST", "/v2/sessions", "{", {}, 400),
        ("POST", "/v2/sessions", '{"a":' * 100_000, {}, 400),
        ("POST", "/v2/sessions", "", {"Content-Length": str(1 << 30)}, 413),
        ("POST", "/v2/sessions", "{}", {"Origin": "http://elsewhere.example"}, 403),
        ("GET", "/v2/sessions/unknown", None, {}, 404),
    ],
    ids=["route", "method", "malformed", "nested", "huge", "cross-site", "session"],
)
def test_a_bad_request_is_refused_with_a_reason(cluster, method, path, body, headers, status):
    connection = http.client.HTTPConnection("127.0.0.1", cluster.rest_port, timeout=60)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    assert response.status == status and json.load(response)["errors"]
    assert cluster.call("GET", "/overview")["taskmanagers"] == 1
