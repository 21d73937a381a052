"""The token, TLS, the checks of Host and Origin, and the limits of the REST port."""

import http.client
import shutil
import socket
import ssl
from contextlib import ExitStack, closing

import pytest

from devkit.certificates import make_certificate
from devkit.cluster import millrace

TOKEN = "a-token-for-these-tests"
SHUFFLE = """
    SET 'parallelism.default' = '2';
    SET 'execution.runtime-mode' = 'batch';
    CREATE TEMPORARY TABLE t (n INT) WITH (
      'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '100');
    SELECT COUNT(*) AS c FROM (SELECT DISTINCT n FROM t)"""


def token_file(folder, token=TOKEN):
    (folder / token).write_text(token + "\n")
    return str(folder / token)


def tls_settings(folder, name="millrace"):
    certificate, identity = make_certificate(folder, name)
    files = {"certificate": certificate, "key": identity, "ca": certificate}
    return {f"millrace.security.tls.{key}": str(path) for key, path in files.items()}


def status_of(cluster, path="/overview", method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", cluster.rest_port, timeout=60)) as connection:
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return connection.getresponse().status


def test_a_cluster_with_a_token_and_tls_shuffles_rows_and_serves_only_those_who_have_both(start_cluster, tmp_path):
    token, tls = token_file(tmp_path), tls_settings(tmp_path)
    secure = {"millrace.security.token-file": token, "millrace.security.tls.server-name": "millrace"} | tls
    cluster = start_cluster(secure, slots=1)
    assert cluster.command("submit", "-o", "csv", "-e", SHUFFLE).stdout == "op,c\n+I,100\n"

    authority = tls["millrace.security.tls.ca"]
    for arguments, complaint in [
        ([cluster.url, "--ca-file", authority], "asks for a token"),
        ([cluster.url, "--ca-file", authority, "--token-file", token_file(tmp_path, "x" * 16)], "not the cluster's"),
        ([cluster.url, "--token-file", token], "--ca-file"),
        ([cluster.url.replace("https", "http"), "--token-file", token], "https://"),
    ]:
        done = millrace("jobs", "--jobmanager", *arguments, "list")
        assert done.returncode == 1 and complaint in done.stderr

    assert "security" not in cluster.command("submit", "-e", "SET").stdout
    assert "cannot change" in cluster.command("submit", "-e", "SET 'millrace.security.writable-paths' = '/'").stderr
    assert TOKEN not in cluster.logs()


def test_a_renewed_certificate_is_served_without_a_restart(start_cluster, tmp_path):
    tls = tls_settings(tmp_path)
    cluster = start_cluster(tls, workers=0)
    certificate, identity = make_certificate(tmp_path, "renewed")
    shutil.copy(certificate, tls["millrace.security.tls.certificate"])
    shutil.copy(identity, tls["millrace.security.tls.key"])
    assert ssl.get_server_certificate(("127.0.0.1", cluster.rest_port)) == certificate.read_text()


def test_only_the_probe_answers_without_the_token(start_cluster, tmp_path):
    cluster = start_cluster({"millrace.security.token-file": token_file(tmp_path)}, workers=0)
    assert status_of(cluster, "/healthz") == status_of(cluster, Authorization=f"bearer {TOKEN}") == 200
    for path in "/overview", "/v2/info", "/metrics", "/nothing", "/healthz/../jobs":
        assert status_of(cluster, path) == 401
    for wrong in "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}":
        assert status_of(cluster, Authorization=wrong) == 401
    assert status_of(cluster, "/v2/sessions", "POST", Content_Length="1000") == 401, "the body is not awaited"


def test_the_read_only_token_watches_and_does_nothing_else(start_cluster, tmp_path):
    reader = token_file(tmp_path, watching := "a-token-that-only-reads")
    tokens = {"millrace.security.token-file": token_file(tmp_path), "millrace.security.read-token-file": reader}
    cluster = start_cluster(tokens, workers=0)
    session = f"/v2/sessions/{cluster.call('POST', '/v2/sessions', {})['sessionHandle']}"
    for path in "/metrics", "/overview", "/jobs/overview":
        assert status_of(cluster, path, Authorization=f"Bearer {watching}") == 200
    for method, path in [("POST", "/v2/sessions"), ("GET", session), ("DELETE", session), ("PATCH", "/jobs/any")]:
        assert status_of(cluster, path, method, Authorization=f"Bearer {watching}") == 403
    assert millrace("jobs", "--jobmanager", cluster.url, "--token-file", reader, "list").returncode == 0
    done = millrace(
        "taskmanager", f"--jobmanager=127.0.0.1:{cluster.rpc_port}", f"-Dmillrace.security.token-file={reader}"
    )
    assert done.returncode == 1 and "does not accept this task manager's token" in done.stderr


def test_a_task_manager_needs_the_token_for_calls_between_servers(start_cluster, tmp_path):
    clients, servers = token_file(tmp_path), token_file(tmp_path, "only-the-servers-know-this")
    cluster = start_cluster(
        {"millrace.security.token-file": clients, "millrace.security.rpc-token-file": servers}, workers=1
    )
    for given in [], [f"-Dmillrace.security.token-file={clients}"]:
        done = millrace("taskmanager", "--jobmanager", f"127.0.0.1:{cluster.rpc_port}", *given)
        assert done.returncode == 1 and "does not accept this task manager's token" in done.stderr
    assert cluster.call("GET", "/overview")["taskmanagers"] == 1


def test_a_task_manager_takes_no_rows_from_one_without_its_token(start_cluster, tmp_path):
    cluster = start_cluster(workers=1, slots=1)
    cluster.add_worker(f"-Dmillrace.security.token-file={token_file(tmp_path)}")
    done = cluster.command("submit", "-Drestart-strategy=none", "-e", SHUFFLE)
    assert done.returncode == 1 and "same token" in done.stderr


@pytest.mark.parametrize(
    "command, ports", [("jobmanager", ["--rpc-port", "--rest-port"]), ("taskmanager", ["--exchange-port"])]
)
def test_a_server_does_not_listen_beyond_loopback_without_a_token(command, ports, tmp_path):
    # The port is taken, so that a server which passes the check still opens nothing.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        start = [command, "--bind=0.0.0.0", "--data-dir", tmp_path, *[f"{flag}={port}" for flag in ports]]
        assert "refusing to listen on 0.0.0.0 without a token" in millrace(*start).stderr
        tokens = [f"token-file={token_file(tmp_path)}", f"rpc-token-file={token_file(tmp_path, 'x' * 16)}"]
        for leave in ["allow-anonymous=true"], tokens:
            assert "cannot listen on" in millrace(*start, *[f"-Dmillrace.security.{each}" for each in leave]).stderr


def test_unusable_credentials_stop_a_server_with_the_cause(tmp_path):
    certificate, _ = make_certificate(tmp_path, "one")
    _, other = make_certificate(tmp_path, "other")
    token, second = token_file(tmp_path), token_file(tmp_path, "x" * 16)
    for settings, complaint in [
        ([f"token-file={token_file(tmp_path, 'short')}"], "16 to 4096"),
        ([f"token-file={token}"], "task managers need a token of their own"),
        ([f"token-file={token}", f"rpc-token-file={token}"], "task managers need a token of their own"),
        ([f"token-file={token}", f"rpc-token-file={second}", f"read-token-file={second}"], "must differ"),
        ([f"read-token-file={token}"], "needs a cluster's token"),
        ([f"tls.certificate={certificate}"], "go together"),
        ([f"tls.certificate={certificate}", f"tls.key={other}"], f"cannot use the key {other}"),
        ([f"tls.certificate={tmp_path}/none", f"tls.key={other}"], "No such file"),
    ]:
        done = millrace("jobmanager", "--data-dir", tmp_path, *[f"-Dmillrace.security.{each}" for each in settings])
        assert done.returncode == 1 and complaint in done.stderr


def test_a_page_from_another_site_cannot_call_a_loopback_cluster(start_cluster):
    cluster = start_cluster({"millrace.security.allowed-hosts": "streams.test"}, workers=0)
    own = f"localhost:{cluster.rest_port}"
    for host in own, "[::1]:8081", "Streams.Test":
        assert status_of(cluster, Host=host, Origin=f"http://{host}") == 200
    for origin in "null", "http://localhost:1", f"http://site.test/?://{own}":
        assert status_of(cluster, Host=own, Origin=origin) == 403
    for server in cluster, start_cluster(workers=0):
        for rebound in "site.test:8081", "localhost.site.test", "127.0.0.1.site.test":
            assert status_of(server, Host=rebound, Origin=f"http://{rebound}") == 403


def test_silent_connections_make_room_and_busy_ones_are_limited(start_cluster):
    limits = {"millrace.rest.max-connections": "3", "millrace.rest.max-request-size": "1 kb"}
    cluster = start_cluster(limits, workers=0)
    with ExitStack() as stack:

        def connect():
            return stack.enter_context(socket.create_connection(("127.0.0.1", cluster.rest_port), timeout=60))

        for _ in range(10):
            connect()
        assert status_of(cluster, "/v2/sessions", "POST", Content_Length="1025") == 413
        assert status_of(cluster, Padding="x" * 20_000) == 413
        for _ in range(3):
            busy = connect()
            busy.sendall(
                b"POST /sessions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
            )
            assert b"100 Continue" in busy.recv(100)
        assert b" 503 " in connect().recv(100)
