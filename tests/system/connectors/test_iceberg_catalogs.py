"""Iceberg's catalogs: their statements and their logins."""

import json
import urllib.error
import urllib.parse
import urllib.request
from contextlib import closing
from datetime import datetime

import pytest
from minio.credentials import Credentials
from minio.signer import sign_v4_s3

from devkit.cluster import DIRECT
from devkit.iceberg import RestServer, create_catalog, rows_of, storage_options
from devkit.loopback_http import LoopbackServer
from devkit.processes import free_port
from devkit.s3 import SECRET_KEY
from devkit.tables import checked, failure, rows

ROUND_TRIP = "CREATE DATABASE lake.{0}; USE lake.{0}; CREATE TABLE t (n INT); INSERT INTO t VALUES (1); TABLE t"


@pytest.fixture(scope="module")
def catalog_on_s3(tmp_path_factory, store):
    with closing(RestServer(tmp_path_factory.mktemp("iceberg"), store)) as server:
        yield server


@pytest.fixture(params=["rest", "hadoop", "postgres", "mysql"])
def any_catalog(request, store):
    if request.param == "rest":
        return request.getfixturevalue("catalog_on_s3").options()
    options = {"catalog-type": "hadoop", "warehouse": store.new_folder(), **storage_options(store)}
    if request.param == "hadoop":
        return options
    login = request.getfixturevalue(request.param).options("")
    return options | {
        "catalog-type": "jdbc",
        "uri": login["url"],
        "jdbc.user": login["username"],
        "jdbc.password": login["password"],
    }


def test_the_statements_of_a_catalog(any_catalog, name, store):
    lake = create_catalog("lake", any_catalog)
    odd = "`it's; 100% +&`"
    create = f"CREATE TABLE {odd} (id INT PRIMARY KEY NOT ENFORCED, word STRING COMMENT 'of it') COMMENT 'all' WITH ('own' = '1');"
    written = f"INSERT INTO {odd} VALUES (1, 'a'); INSERT INTO {odd} VALUES (1, 'b'); CREATE TABLE copied AS SELECT word FROM {odd};"
    assert rows(lake + f"CREATE DATABASE lake.{name}; USE lake.{name};" + create + written + "TABLE copied") == [("b",)]
    assert (name,) in rows(lake + "USE CATALOG lake; SHOW DATABASES")
    lake += f"USE lake.{name};"
    assert rows(lake + "SHOW TABLES") == [("copied",), (odd.strip("`"),)]
    ((shown,),) = rows(lake + f"ALTER TABLE {odd} SET ('own' = '2'); SHOW CREATE TABLE {odd}")
    assert (
        all(part in shown for part in ["PRIMARY KEY (`id`)", "'of it'", "'all'", "'own' = '2'"])
        and SECRET_KEY not in shown
    )
    assert "exists already" in failure(lake + create)
    assert "did you mean 'copied'" in failure(lake + "TABLE copies")
    if any_catalog["catalog-type"] != "hadoop":
        assert rows(lake + "ALTER TABLE copied RENAME TO moved; TABLE moved") == [("b",)]
    dropped = f"DROP TABLE {odd}; USE default_catalog.default_database; DROP DATABASE lake.{name} CASCADE;"
    left = rows(lake + dropped + "USE CATALOG lake; SHOW DATABASES")
    if any_catalog["catalog-type"] == "hadoop":
        assert not store.list(any_catalog["warehouse"])  # SeaweedFS goes on listing an empty folder for a while.
    else:
        assert (name,) not in left


class Gate(LoopbackServer):
    """Stands before a catalog. `admit` may answer a request itself, and `amend` may change the catalog's answer."""

    def __init__(self, url, admit=lambda request: None, amend=lambda request, status, body: (status, body)):
        def answer(request):
            if own := admit(request):
                return own
            passed_on = urllib.request.Request(
                url + request.path, request.body or None, {"Content-Type": "application/json"}
            )
            try:
                with DIRECT.open(passed_on) as response:
                    return amend(request, response.status, response.read())
            except urllib.error.HTTPError as error:
                return error.code, error.read()

        super().__init__(answer, None)


def test_a_client_logs_in_with_oauth_and_is_given_the_keys_of_the_store(catalog_on_s3, name):
    def admit(request):
        if request.path == "/v1/oauth/tokens":
            form = dict(urllib.parse.parse_qsl(request.body.decode()))
            is_known = (form["client_id"], form["client_secret"], form["scope"]) == ("me", "op&n sesame", "catalog")
            return (
                (200, b'{"access_token": "granted", "token_type": "bearer", "expires_in": 3600}')
                if is_known
                else (401, b"{}")
            )
        return None if request.headers["Authorization"] == "Bearer granted" else (401, b"{}")

    def vend(request, status, body):
        if request.headers["X-Iceberg-Access-Delegation"] != "vended-credentials" or b"metadata-location" not in body:
            return status, body
        vended = [{"prefix": "s3://tests", "config": catalog_on_s3.storage}]
        return status, json.dumps(json.loads(body) | {"storage-credentials": vended}).encode()

    with closing(Gate(catalog_on_s3.url, admit, vend)) as gate:
        where = {"catalog-type": "rest", "uri": gate.url}
        assert rows(create_catalog("lake", where, {"credential": "me:op&n sesame"}) + ROUND_TRIP.format(name)) == [(1,)]
        assert rows(create_catalog("lake", where, {"token": "granted"}) + f"TABLE lake.{name}.t") == [(1,)]
        for login in [{"credential": "me:a guess"}, {"token": "a guess"}]:
            message = failure(create_catalog("lake", where, login) + f"TABLE lake.{name}.t")
            assert "401" in message and "guess" not in message
    assert rows_of(catalog_on_s3.client.load_table((name, "t"))) == [(1,)]


def test_a_client_signs_its_requests(catalog_on_s3, name):
    def admit(request):
        given = request.headers["Authorization"]
        signed = given.split("SignedHeaders=")[1].split(",")[0].split(";")
        expected = sign_v4_s3(
            method="POST" if request.body else "GET",
            url=urllib.parse.urlsplit(f"http://{request.headers['Host']}{request.path}"),
            region="eu-west-1",
            headers={header: request.headers[header] for header in signed},
            credentials=Credentials("key", "secret"),
            content_sha256=request.headers["x-amz-content-sha256"],
            date=datetime.fromisoformat(request.headers["x-amz-date"]),
        )
        return None if expected["Authorization"].split("=")[-1] == given.split("=")[-1] else (403, b"{}")

    signing = {"sigv4-enabled": "true", "signing-region": "eu-west-1", "signing-name": "s3", "access-key-id": "key"}
    with closing(Gate(catalog_on_s3.url, admit)) as gate:
        options = catalog_on_s3.options() | {"uri": gate.url} | {f"rest.{key}": value for key, value in signing.items()}
        assert rows(
            create_catalog("lake", options, {"rest.secret-access-key": "secret"}) + ROUND_TRIP.format(name)
        ) == [(1,)]
        assert "403" in failure(
            create_catalog("lake", options, {"rest.secret-access-key": "other"}) + f"TABLE lake.{name}.t"
        )


@pytest.mark.parametrize("status", [409, 504], ids=["another writer was first", "the answer is lost"])
def test_a_commit_is_made_once(catalog_on_s3, name, status):
    commits = []

    def admit(request):
        if b"add-snapshot" in request.body:
            commits.append(request)
            if len(commits) == 1 and status == 409:
                rows(create_catalog("lake", catalog_on_s3.options()) + f"INSERT INTO lake.{name}.t VALUES (2);")

    def amend(request, given, body):
        return (504, b"") if status == 504 and commits[:1] == [request] else (given, body)

    with closing(Gate(catalog_on_s3.url, admit, amend)) as gate:
        read = rows(create_catalog("lake", catalog_on_s3.options(), {"uri": gate.url}) + ROUND_TRIP.format(name))
    assert (sorted(read), len(commits)) == (([(1,), (2,)], 2) if status == 409 else ([(1,)], 1))


def test_check_says_which_tables_it_cannot_see():
    lake = create_catalog("lake", {"catalog-type": "rest", "uri": f"http://127.0.0.1:{free_port()}"})
    said = checked(lake + "CREATE TABLE lake.db.own (n INT); INSERT INTO lake.db.own VALUES (1); TABLE lake.db.other;")
    assert said.count("cannot be seen without a connection") == 1 and "other" in said
    assert "use 'catalog-type' = 'rest'" in failure(
        create_catalog("lake", {"catalog-type": "hive", "uri": "thrift://localhost"})
    )
