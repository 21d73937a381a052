"""Tables, checkpoints, savepoints and jobs on S3: SeaweedFS, alone or behind a proxy that misbehaves."""

import hashlib
import http.client
import itertools
import json
import re
import ssl
import subprocess
import threading
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from devkit import s3
from devkit.certificates import make_certificate
from devkit.orders import Orders
from devkit.paths import MILLRACE
from devkit.processes import NO_AWS_ACCOUNT, Server, wait_for

EMPTY_LISTING = b"<ListBucketResult><Name>bucket</Name></ListBucketResult>"


@pytest.fixture
def serve():
    """Takes a function from a request and its body to a status, headers and a body, or to None for no answer."""
    servers = []

    def start(answer, identity=None):
        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                if reply := answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0)))):
                    self.send_response_only(reply[0])
                    for name, value in reply[1].items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply[2])

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if identity:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(identity)
            servers[-1].socket = tls.wrap_socket(servers[-1].socket, server_side=True)
        threading.Thread(target=servers[-1].serve_forever, args=(0.05,), daemon=True).start()
        return f"{'https' if identity else 'http'}://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()


def relay(store, request, body):
    connection = http.client.HTTPConnection("127.0.0.1", store.port)
    connection.request(request.command, request.path, body, dict(request.headers))
    answer = connection.getresponse()
    return answer.status, {k: v for k, v in answer.getheaders() if k != "Transfer-Encoding"}, answer.read()


def command(sql, settings):
    return [MILLRACE, "run", "-o", "csv", "-e", sql, *(f"-D{key}={value}" for key, value in settings.items())]


def run(sql, settings, **env):
    """The process sees none of this machine's variables, so no real account."""
    return subprocess.run(command(sql, settings), env=NO_AWS_ACCOUNT | env, capture_output=True, text=True, timeout=120)


def rows(sql, settings, **env):
    done = run(f"SET 'execution.runtime-mode' = 'batch'; {sql}", settings, **env)
    assert done.returncode == 0, done.stderr
    return [line.removeprefix("+I,") for line in done.stdout.splitlines() if line.startswith("+I,")]


def table(folder, columns="n INT, text STRING", more=""):
    return (
        f"CREATE TABLE t ({columns}) {more} WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'json');"
    )


def numbers(count, rate=1_000_000):
    return f"""CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rate}',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{count}');"""


def test_partitions_of_any_name_are_written_replaced_and_read(store):
    folder, names = store.new_folder(), ["a b+c", "größe", "x&y<z&lt;", "50%"]
    ddl = table(folder.replace("s3:", "s3a:") + "/", more="PARTITIONED BY (text)")
    values = ", ".join(f"({n}, '{name}')" for n, name in enumerate(names))
    script = f"{ddl} INSERT INTO t VALUES {values}; INSERT OVERWRITE t VALUES (9, 'a b+c'); SELECT * FROM t ORDER BY n"
    assert rows(script, store.settings())[-4:] == ["1,größe", "2,x&y<z&lt;", "3,50%", "9,a b+c"]
    assert sorted(json.loads(store.read(path))["n"] for path in store.list(folder)) == [1, 2, 3, 9]


def test_a_listing_of_several_pages_is_read_whole(store):
    folder = store.new_folder()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.write(f"{folder}/{n}.json", b'{"n": %d}' % n if n else b""), range(1010)))
    store.write(f"{folder}-sibling/0.json", b'{"n": 5}')
    assert rows(table(folder) + "SELECT COUNT(*), SUM(n) FROM t", store.settings()) == [f"1009,{sum(range(1010))}"]
    assert rows(table(f"{folder}/7.json") + "SELECT n FROM t", store.settings()) == ["7"]


def test_an_empty_page_does_not_end_a_listing(store, serve):
    store.write((folder := store.new_folder()) + "/one.json", b'{"n": 1}')

    def answer(request, body):
        query = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
        if "list-type" not in query:
            return relay(store, request, body)
        if query.get("continuation-token") != "next":
            page = "<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>"
        else:
            page = f"<Contents><Key>{query['prefix']}one.json</Key><Size>8</Size></Contents>"
        return 200, {}, f"<ListBucketResult><Name>tests</Name>{page}</ListBucketResult>".encode()

    assert rows(table(folder) + "SELECT n FROM t", store.settings(serve(answer))) == ["1"]


def test_a_page_that_is_no_listing_is_not_an_empty_folder(store, serve):
    settings = store.settings(serve(lambda *_: (200, {}, b"<html>Welcome</html>"))) | {"s3.retry.timeout": "0"}
    assert "not that of S3" in run(table("s3://tests") + "SELECT n FROM t", settings).stderr


def test_uploads_over_tls_are_plain_and_signed(store, serve, tmp_path):
    """Many stores know neither the checksum headers of AWS nor its chunked bodies."""
    certificate, identity = make_certificate(tmp_path, "storage")
    uploads = []

    def answer(request, body):
        if body:
            uploads.append((request.headers, hashlib.sha256(body).hexdigest()))
        return relay(store, request, body)

    script = f"{table(store.new_folder())} {numbers(6000)} INSERT INTO t SELECT n, REPEAT('x', 1000) FROM numbers;"
    script += "INSERT INTO t VALUES (0, ''); SELECT COUNT(*) FROM t"
    settings = store.settings(serve(answer, identity))
    assert "certificate" in run(script, settings).stderr and not uploads
    for variable in "AWS_CA_BUNDLE", "SSL_CERT_FILE":
        count = rows(script, settings, **{variable: str(certificate)})[-1]
    assert count == "12002" and uploads
    for headers, digest in uploads:
        assert headers["x-amz-content-sha256"] == digest and "content-type" in headers["Authorization"]
        assert not [name for name in headers if re.search("checksum|trailer|-encoding", name.lower())]


@pytest.mark.parametrize("mishap", ["refused", "answer lost", "error after the status", "nothing after the status"])
def test_every_request_may_fail_once(store, serve, mishap):
    seen, parts = set(), set()

    def answer(request, body):
        key = (request.command, request.path, request.headers["Range"])
        parts.update(urllib.parse.parse_qs(request.path.partition("?")[2]).get("partNumber", []))
        if key in seen:
            return relay(store, request, body)
        seen.add(key)
        if mishap == "refused":
            return 503, {}, b"<Error><Code>SlowDown</Code></Error>"
        if mishap.endswith("the status") and (request.command == "POST" or request.headers["x-amz-copy-source"]):
            return 200, {}, b"<Error><Code>InternalError</Code></Error>" if mishap.startswith("error") else b""
        reply = relay(store, request, body)
        return None if mishap == "answer lost" else reply

    folder, checkpoints = store.new_folder(), store.new_folder()
    settings = store.settings(serve(answer)) | {
        "execution.checkpointing.dir": checkpoints,
        "execution.checkpointing.interval": "1 h",
        "restart-strategy.type": "none",
    }
    script = f"""{table(folder)} {numbers(12_000)} INSERT INTO t SELECT n, REPEAT('x', 1000) FROM numbers;
        SELECT COUNT(DISTINCT n), COUNT(*) FROM t"""
    assert rows(script, settings)[-1] == "12000,12000"
    assert parts == {"1", "2", "3"} and store.list(checkpoints) == []
    (written,) = store.list(folder)
    assert [json.loads(line)["n"] for line in store.read(written).splitlines()] == list(range(1, 12_001))


def test_a_cancelled_job_whose_listing_hangs_holds_up_no_other(serve, start_cluster):
    hangs, is_hanging, is_over = threading.Event(), threading.Event(), threading.Event()
    content = b"<Name>bucket</Name><Contents><Key>in/_SUCCESS</Key><Size>0</Size></Contents>"
    listing = b"<ListBucketResult>" + content + b"</ListBucketResult>"

    def answer(request, body):
        if hangs.is_set():
            is_hanging.set()
            is_over.wait()
        return (200, {}, listing) if "list-type" in request.path else (404, {}, b"")

    cluster = start_cluster({"s3.endpoint": serve(answer), "s3.access-key": "a", "s3.secret-key": "b"})
    copy = "CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole'); INSERT INTO nowhere SELECT n FROM "
    watched = table("s3://bucket/in").replace("'json'", "'json', 'source.monitor-interval' = '20 ms'")
    job = cluster.submit(watched + copy + "t")
    cluster.wait_for_checkpoint(job)
    try:
        hangs.set()
        wait_for("a listing", is_hanging.is_set)
        cluster.call("PATCH", f"/jobs/{job}")
        cluster.wait_for_state(job, "CANCELED")
        other = cluster.submit(numbers(1) + copy + "numbers")
        wait_for("the other job", lambda: cluster.job(other)["state"] == "FINISHED", timeout=15)
    finally:
        is_over.set()


def test_a_store_that_overwrites_is_refused(store, serve):
    def answer(request, body):
        reply = relay(store, request, body)
        return (200, {}, b"") if reply[0] == 412 else reply

    settings = {"execution.checkpointing.dir": store.new_folder(), "execution.checkpointing.interval": "1 s"}
    assert "ignores If-None-Match" in run("SELECT 1", store.settings(serve(answer)) | settings).stderr


def test_a_refusal_names_its_cause_and_no_secret(store):
    query, good = table("s3://tests/absent") + "SET; SELECT * FROM t", store.settings()
    for sql, settings, cause in [
        (query, good, "there is no file or folder s3://tests/absent"),
        (query.replace("//tests", "//unmade"), good, "NoSuchBucket"),
        (query, good | {"s3.secret-key": s3.SECRET_KEY + "?"}, "SignatureDoesNotMatch"),
        (query, {"s3.endpoint": store.url}, "no credentials"),
        (query, good | {"s3.upload.min.part.size": "1 kb"}, "from 5 mb"),
        (query.replace("//tests", "//Tests"), good, "a bucket's name"),
    ]:
        done = run(sql, settings)
        assert done.returncode == 1 and cause in done.stderr and s3.SECRET_KEY not in done.stdout + done.stderr


def test_a_refusal_that_the_sdk_does_not_know_is_given_in_the_stores_words(store, serve):
    moved = serve(lambda *_: (301, {}, b"<Error><Code>PermanentRedirect</Code><Message>Go east.</Message></Error>"))
    done = run(table("s3://bucket") + "SELECT n FROM t", store.settings() | {"s3.endpoint": moved})
    assert "301 PermanentRedirect: Go east." in done.stderr


def test_keys_come_from_the_environment(store):
    store.write(path := store.new_folder() + "/one.json", b'{"n": 1}')
    env = {"AWS_ENDPOINT_URL": store.url, "AWS_ACCESS_KEY_ID": s3.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": s3.SECRET_KEY}
    assert rows(table(path) + "SELECT n FROM t", {}, **env) == ["1"]
    del env["AWS_SECRET_ACCESS_KEY"]
    assert "AWS_SECRET_ACCESS_KEY is not" in run(table(path) + "SELECT n FROM t", {}, **env).stderr


def test_the_bucket_goes_in_the_host_unless_path_style_is_set(store, serve):
    """A proxy takes the place of DNS."""
    store.write(path := store.new_folder() + "/one.json", b'{"n": 1}')

    def proxy(request, body):
        hosts.add(request.headers["Host"])
        request.path = request.path.removeprefix(f"http://{request.headers['Host']}")
        return relay(store, request, body)

    for path_style, host in [("false", "tests.storage.test"), ("true", "storage.test")]:
        hosts, settings = set(), store.settings("http://storage.test") | {"s3.path.style.access": path_style}
        assert rows(table(path) + "SELECT n FROM t", settings, http_proxy=serve(proxy)) == ["1"] and hosts == {host}
    hosts = set()
    run(table("s3://with.dot") + "SELECT n FROM t", store.settings("http://storage.test"), http_proxy=serve(proxy))
    assert hosts == {"storage.test"}


@pytest.fixture
def signer(serve):
    """Lists an empty bucket with the given variables, and returns the key, the region and the token that signed."""
    signers = set()

    def empty_bucket(request, _):
        key, region = re.search(r"Credential=(\w+)/\d+/([\w-]+)/", request.headers["Authorization"]).groups()
        signers.add((key, region, request.headers["x-amz-security-token"]))
        return 200, {}, EMPTY_LISTING

    def find(**env):
        signers.clear()
        assert rows(table("s3://bucket") + "SELECT n FROM t", {"s3.endpoint": serve(empty_bucket)}, **env) == []
        (only,) = signers
        return only

    return find


def lent_keys(name, lifetime=timedelta(hours=1)):
    """As the agents of a container and of an instance give them."""
    ends = (datetime.now(UTC) + lifetime).strftime("%Y-%m-%dT%H:%M:%SZ")
    keys = {"Code": "Success", "AccessKeyId": name, "SecretAccessKey": "s", "Token": "lent", "Expiration": ends}
    return 200, {}, json.dumps(keys).encode()


def test_a_profile_gives_keys_and_a_region(signer, tmp_path):
    (keys := tmp_path / "credentials").write_text(
        "".join(f"[{name}]\naws_access_key_id = {name}\naws_secret_access_key = s\n" for name in ("default", "jobs"))
    )
    (printed := tmp_path / "printed").write_text('{"Version": 1, "AccessKeyId": "printed", "SecretAccessKey": "s"}')
    (config := tmp_path / "config").write_text(
        f"[profile jobs]\nregion = eu-north-1\n[profile program]\ncredential_process = /bin/cat {printed}\n"
    )
    files = {"AWS_SHARED_CREDENTIALS_FILE": str(keys), "AWS_CONFIG_FILE": str(config)}
    assert signer(**files) == ("default", "us-east-1", None)
    assert signer(**files, AWS_PROFILE="jobs") == ("jobs", "eu-north-1", None)
    assert signer(**files, AWS_PROFILE="program") == ("printed", "us-east-1", None)
    first = {"AWS_ACCESS_KEY_ID": "first", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "t"}
    assert signer(**files, **first, AWS_PROFILE="jobs", AWS_REGION="sa-east-1") == ("first", "sa-east-1", "t")
    assert signer(**first, AWS_REGION="my_region") == ("first", "my_region", "t")


def test_a_container_has_the_role_of_its_task_or_pod(signer, serve, tmp_path):
    def agent(request, _):
        return lent_keys(request.headers["Authorization"]) if request.headers["Authorization"] else (403, {}, b"")

    env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": serve(agent) + "/v1/credentials"}
    (token := tmp_path / "token").write_text("pod")
    assert signer(**env, AWS_CONTAINER_AUTHORIZATION_TOKEN="task") == ("task", "us-east-1", "lent")
    assert signer(**env, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=str(token)) == ("pod", "us-east-1", "lent")
    settings = {"s3.endpoint": serve(lambda *_: None), "s3.retry.timeout": "0"}
    assert "agent gives no credentials" in run(table("s3://bucket") + "SELECT n FROM t", settings, **env).stderr


def test_an_instance_has_its_role_which_is_asked_for_last(signer, serve):
    asked = []

    def metadata(request, _):
        asked.append(request.path)
        if (request.command, request.path) == ("PUT", "/latest/api/token"):
            return 200, {}, b"session"
        if request.headers["x-aws-ec2-metadata-token"] != "session":
            return 401, {}, b""
        return lent_keys("instance") if request.path.endswith("/security-credentials/jobs") else (200, {}, b"jobs")

    env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": serve(metadata), "AWS_EC2_METADATA_DISABLED": "false"}
    assert signer(**env, AWS_ACCESS_KEY_ID="first", AWS_SECRET_ACCESS_KEY="s")[0] == "first" and not asked
    assert signer(**env) == ("instance", "us-east-1", "lent")


def test_the_keys_of_a_container_are_renewed(serve, tmp_path):
    numbers, signers = itertools.count(), set()

    def empty_bucket(request, _):
        signers.add(request.headers["Authorization"].split("/")[0])
        return 200, {}, EMPTY_LISTING

    env = {
        "AWS_ENDPOINT_URL_S3": serve(empty_bucket),
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": serve(lambda *_: lent_keys(f"key{next(numbers)}", timedelta(seconds=2))),
    }
    watching = table("s3://bucket") + "SELECT * FROM t /*+ OPTIONS('source.monitor-interval' = '50 ms') */"
    job = Server(command(watching, {}), tmp_path / "job.log", env)
    job.wait_until("three keys in turn", lambda: len(signers) >= 3)
    job.kill()


def test_the_sdk_is_loaded_only_for_a_path_on_s3(store):
    for sql, is_loaded in ("SELECT 1", False), (table("s3://tests/absent") + "SELECT n FROM t", True):
        loaded = run(sql, store.settings(), LD_DEBUG="files").stderr
        assert ("libaws" in loaded) == is_loaded and "libarrow" not in loaded


def test_a_web_identity_is_exchanged_for_keys_and_renewed(serve, tmp_path):
    (token := tmp_path / "token").write_text("first+token\n")
    signers = set()

    def sts(_, body):
        form = dict(urllib.parse.parse_qsl(body.decode()))
        if (form["Action"], form["RoleArn"]) != ("AssumeRoleWithWebIdentity", "arn:aws:iam::1:role/jobs"):
            return 403, {}, b"<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
        ends = (datetime.now(UTC) + timedelta(seconds=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
        keys = f"""<AccessKeyId>lent</AccessKeyId><SecretAccessKey>s</SecretAccessKey><Expiration>{ends}</Expiration>
            <SessionToken>for {form["WebIdentityToken"]}</SessionToken>"""
        result = f"<AssumeRoleWithWebIdentityResult><Credentials>{keys}</Credentials></AssumeRoleWithWebIdentityResult>"
        return 200, {}, f"<AssumeRoleWithWebIdentityResponse>{result}</AssumeRoleWithWebIdentityResponse>".encode()

    def empty_bucket(request, _):
        if (
            "Credential=lent/" in request.headers["Authorization"]
            and "x-amz-security-token" in request.headers["Authorization"]
        ):
            signers.add(request.headers["x-amz-security-token"])
        return 200, {}, EMPTY_LISTING

    env = {
        "AWS_ENDPOINT_URL_S3": serve(empty_bucket),
        "AWS_ENDPOINT_URL_STS": serve(sts),
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
        "AWS_ROLE_ARN": "arn:aws:iam::1:role/jobs",
    }
    watching = table("s3://bucket") + "SELECT * FROM t /*+ OPTIONS('source.monitor-interval' = '50 ms') */"
    job = Server(command(watching, {}), tmp_path / "job.log", env)
    job.wait_until("the first keys", lambda: "for first+token" in signers)
    (tmp_path / "next").write_text("second")
    (tmp_path / "next").replace(token)
    job.wait_until("the next keys", lambda: "for second" in signers)
    job.kill()
    refusal = run(watching, {}, **env | {"AWS_ROLE_ARN": "other"}).stderr
    assert "AccessDenied" in refusal and str(token) in refusal and "second" not in refusal


def test_a_cluster_keeps_all_that_lasts_on_s3(start_cluster, store, brokers):
    home = store.new_folder()
    cluster = start_cluster(store.settings(), workers=2, slots=1, data=home)
    orders = Orders(brokers, [f"product-{number}" for number in range(100)])
    script = "SET 'parallelism.default' = '2';" + orders.job(exactly_once=True)
    orders.send(2_000)
    job = cluster.submit(script)
    wait_for("exact totals", orders.is_settled)
    cluster.manager.kill()
    orders.send(1_000)
    cluster.restart_manager()
    wait_for("exact totals", orders.is_settled)
    assert s3.SECRET_KEY.encode() not in store.read(f"{home}/jobs/{job}.job")

    saved = cluster.command("jobs", "stop", job).stdout.strip()
    assert store.list(f"{home}/checkpoints") == []
    restoring = f"SET 'execution.state-recovery.path' = '{saved}'; {script}"
    orders.send(1_000)
    cluster.submit(restoring)
    wait_for("exact totals", orders.is_settled)
    assert orders.has_each_update_once()

    file = store.list(f"{saved}/files")[0]
    store.write(file, b"?" + store.read(file)[1:])
    assert f"{file} is damaged" in cluster.command("submit", "-e", restoring).stderr
    store.remove(file)
    assert f"{file} is missing" in cluster.command("submit", "-e", restoring).stderr


def test_a_restore_goes_on_in_the_middle_of_an_object(start_cluster, store, tmp_path):
    cluster, path = start_cluster(store.settings(), workers=1), store.new_folder() + "/numbers.json"
    store.write(path, b"".join(b'{"n": %d}\n' % n for n in range(40_000)))
    (tmp_path / "none").mkdir()
    files = "(n INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = "
    ddl = table(path) + f"CREATE TABLE endless {files}'{tmp_path}/none', 'source.monitor-interval' = '1 h');"
    ddl += f"CREATE TABLE copied {files}'{tmp_path}/out');"

    def run(settings, limit, rows):
        query = f"INSERT INTO copied (SELECT n FROM t {limit}) UNION ALL SELECT n FROM endless;"
        job = cluster.submit(settings + ddl + query)
        wait_for("the rows", lambda: len(copied()) >= rows)
        saved = cluster.command("jobs", "stop", job).stdout.strip()
        assert copied() == list(range(rows))
        return saved

    def copied():
        return sorted(int(line) for part in tmp_path.glob("out/part-*") for line in part.read_text().split())

    restoring = f"SET 'execution.state-recovery.path' = '{run('', 'LIMIT 30000', 30_000)}';"
    run(restoring + "SET 'execution.state-recovery.ignore-unclaimed-state' = 'true';", "", 40_000)


def test_no_spelling_of_a_path_leads_a_confined_script_to_the_job_store(start_cluster, store):
    home = store.new_folder()
    cluster = start_cluster(store.settings() | {"millrace.security.readable-paths": "s3://tests"}, workers=1, data=home)
    store.write(allowed := store.new_folder() + "/one.json", b'{"n": 41}')
    assert "41" in cluster.command("submit", "-e", table(allowed) + "SELECT n FROM t").stdout
    for spelling in ("s3://tests/", "s3a://tests//", "s3://tests/./"):
        done = cluster.command(
            "submit", "-e", table(home.replace("s3://tests/", spelling) + "/jobs") + "SELECT n FROM t"
        )
        assert done.returncode == 1 and "millrace.security" in done.stderr


def test_the_catalog_is_kept_beside_the_jobs(start_cluster, store):
    cluster = start_cluster(
        store.settings() | {"millrace.catalog.persistent": "true"}, workers=0, data=store.new_folder()
    )
    cluster.command("submit", "-e", "CREATE TABLE a (n INT); CREATE TABLE b LIKE a; DROP TABLE a").check_returncode()
    cluster.manager.kill()
    cluster.restart_manager()
    assert cluster.command("submit", "-o", "csv", "-e", "SHOW TABLES").stdout == "op,table name\n+I,b\n"


def test_workers_that_restart_on_their_disks_download_nothing(start_cluster, store, serve, brokers):
    downloads = []

    def answer(request, body):
        downloads.extend([request.path] if request.command == "GET" and request.path.endswith(".sst") else [])
        return relay(store, request, body)

    settings = store.settings(serve(answer)) | {"execution.checkpointing.dir": store.new_folder()}
    cluster = start_cluster(settings, workers=3, slots=1)
    orders = Orders(brokers, [f"product-{number}" for number in range(100)])
    job = cluster.submit("SET 'parallelism.default' = '3';" + orders.job())

    def copies():
        return list(cluster.folder.glob("taskmanager-*/state/copies/*/*"))

    for attempt in itertools.count(1):
        orders.send(1_000)
        cluster.wait_for_attempt(job, attempt)
        wait_for("exact totals", orders.is_settled)
        cluster.wait_for_checkpoint(job)
        if attempt == 3:
            break
        assert downloads == []
        for worker in cluster.workers:
            worker.kill()
        if attempt == 2:
            (damaged := copies()[0]).write_bytes(b"?")
        for worker in reversed(cluster.workers):
            worker.start()
    assert [path.split("/")[-1] for path in downloads] == [damaged.name]
    cluster.command("jobs", "cancel", job)
    wait_for("the copies to go", lambda: not copies())
