"""Flink's SQL Gateway routes, as a client written for Flink calls them."""

import http.client
import json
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
