"""Logins whose credentials expire: OAuth, Kerberos and Amazon MSK's IAM."""

import base64
import hashlib
import hmac
import http.server
import threading
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from devkit import kafka
from devkit.certificates import make_certificate, make_trust_store
from devkit.cluster import millrace
from devkit.kerberos import REALM
from devkit.oauth import CLIENT_ID, CLIENT_SECRET, TokenEndpoint
from devkit.processes import wait_for
from devkit.tables import BOUNDED, failure, rows, table, topic_options

ROUND_TRIP = "INSERT INTO t VALUES (7); SELECT * FROM t;"
SECURITY = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"
OAUTH_MODULE = f"{SECURITY}.oauthbearer.OAuthBearerLoginModule required"
KERBEROS_MODULE = "com.sun.security.auth.module.Krb5LoginModule required"
MSK = "software.amazon.msk.auth.iam"


def logged_in(own_kafka, listener, login, name="t", topic=None, scan=BOUNDED):
    address = f"127.0.0.1:{own_kafka.ports[listener]}"
    options = topic_options(address, topic or kafka.create_topic(own_kafka.address, 1))
    properties = {"security.protocol": "SASL_PLAINTEXT"} | login
    return table(name, "n INT", options, scan, {f"properties.{key}": value for key, value in properties.items()})


def topic_of(own_kafka, user):
    """A topic that no other user may read or write."""
    topic, admin = kafka.create_topic(own_kafka.address, 1), AdminClient(kafka.client_settings(own_kafka.address))
    right = (f"User:{user}", "*", AclOperation.ALL, AclPermissionType.ALLOW)
    (created,) = admin.create_acls(
        [AclBinding(ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, *right)]
    ).values()
    created.result()
    return topic


class Copy:
    """A job that copies one topic to another, with the same login for both."""

    def __init__(self, cluster, own_kafka, listener, login):
        self.cluster, self.brokers, self.sent = cluster, own_kafka.address, 0
        self.source, sink = (kafka.create_topic(self.brokers, 1) for _ in range(2))
        ddl = logged_in(own_kafka, listener, login, "s", self.source, {"scan.startup.mode": "earliest-offset"})
        self.job = cluster.submit(ddl + logged_in(own_kafka, listener, login, "t", sink) + "INSERT INTO t TABLE s;")
        self.reader = kafka.TopicReader(self.brokers, sink)

    def passes_a_row(self):
        self.sent += 1
        kafka.produce(self.brokers, self.source, [{"value": f'{{"n":{self.sent}}}'}])
        self.cluster.manager.wait_until("the row", lambda: len(self.reader.poll()) >= self.sent)
        return True

    def passes_rows_for(self, seconds):
        end = time.monotonic() + seconds
        wait_for("the first credentials to have expired", lambda: self.passes_a_row() and time.monotonic() > end)


def oauth(url, secret=CLIENT_SECRET, more=""):
    return {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.login.callback.handler.class": f"{SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler",
        "sasl.oauthbearer.token.endpoint.url": url,
        "sasl.jaas.config": f"{OAUTH_MODULE} clientId='{CLIENT_ID}' clientSecret=\"{secret}\" {more};",
    }


def test_oauth_logs_in_with_a_token_from_the_endpoint(own_kafka):
    with closing(TokenEndpoint()) as endpoint:
        login = oauth(endpoint.url, more='scope="read write"')
        assert rows(logged_in(own_kafka, "OAUTH", login, topic=topic_of(own_kafka, CLIENT_ID)) + ROUND_TRIP) == [(7,)]
        assert endpoint.scopes == {"read write"}
        message = failure(logged_in(own_kafka, "OAUTH", oauth(endpoint.url, "babbage-1791")) + ROUND_TRIP)
        assert "refused the client: status 401 invalid_client" in message and "babbage" not in message


def test_oauth_takes_the_newer_properties_and_transactions_and_shows_no_secret(own_kafka):
    with closing(TokenEndpoint()) as endpoint:
        login = oauth(endpoint.url) | {
            "sasl.jaas.config": f"{OAUTH_MODULE};",
            "sasl.oauthbearer.client.credentials.client.id": CLIENT_ID,
            "sasl.oauthbearer.client.credentials.client.secret": CLIENT_SECRET,
        }
        once = {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": "oauth"}
        ddl = logged_in(own_kafka, "OAUTH", login, scan=BOUNDED | once)
        assert rows(ddl + ROUND_TRIP) == [(7,)]
        shown = str(rows(ddl + "SHOW CREATE TABLE t; EXPLAIN INSERT INTO t SELECT * FROM t;"))
        assert endpoint.url in shown and CLIENT_SECRET not in shown


def test_a_token_endpoint_behind_tls_must_be_trusted(own_kafka, tmp_path, monkeypatch):
    certificate, identity = make_certificate(tmp_path, "issuer")
    store = make_trust_store(tmp_path / "issuer.p12", "changeit", certificate)
    with closing(TokenEndpoint(identity=identity)) as endpoint:
        ddl = logged_in(own_kafka, "OAUTH", oauth(endpoint.url))
        assert "ssl.truststore.location" in failure(ddl + "TABLE t;")
        trusting = oauth(endpoint.url, more=f'ssl.truststore.location="{store}" ssl.truststore.password="changeit"')
        assert rows(logged_in(own_kafka, "OAUTH", trusting) + "TABLE t;") == []
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert rows(ddl + "TABLE t;") == []


def test_a_token_in_a_file_goes_to_the_broker_with_its_extensions(own_kafka, tmp_path):
    token = uuid.uuid4().hex
    (tmp_path / "token").write_text(token + "\n")
    login = oauth(f"file://{tmp_path}/token") | {
        "sasl.jaas.config": f'{OAUTH_MODULE} extension_logicalCluster="lkc-1";'
    }
    assert rows(logged_in(own_kafka, "RECORDING", login) + "TABLE t;") == []
    assert own_kafka.recorded_tokens.read_text().splitlines()[-1] == token + " {logicalCluster=lkc-1}"


# librdkafka looks once a second whether four fifths of a token's life have passed, and logs in again at nine tenths.
SHORTEST_LIFETIME = 30


def test_tokens_are_renewed_without_a_restart(own_kafka, start_cluster):
    cluster = start_cluster({"restart-strategy.type": "none"}, workers=1)
    with closing(TokenEndpoint(SHORTEST_LIFETIME)) as endpoint:
        copy = Copy(cluster, own_kafka, "OAUTH", oauth(endpoint.url))
        assert copy.passes_a_row()
        first = max(endpoint.expiries.values())
        wait_for("the first tokens to expire", lambda: time.time() > first)
        assert copy.passes_a_row()


@pytest.mark.parametrize("status", [503, 404])
def test_a_job_outlasts_an_outage_of_the_token_endpoint(own_kafka, start_cluster, status):
    cluster = start_cluster(workers=1)
    with closing(TokenEndpoint(SHORTEST_LIFETIME)) as endpoint:
        copy = Copy(cluster, own_kafka, "OAUTH", oauth(endpoint.url))
        assert copy.passes_a_row()
        endpoint.is_down, endpoint.status_while_down = True, status
        wait_for("every token to expire", lambda: time.time() > max(endpoint.expiries.values()))
        endpoint.is_down = False
        assert endpoint.refused_while_down > 0 and copy.passes_a_row()
    assert CLIENT_SECRET not in cluster.logs() and not any(token in cluster.logs() for token in endpoint.expiries)


@pytest.fixture
def kdc(own_kafka, monkeypatch, tmp_path):
    monkeypatch.setenv("KRB5_CONFIG", str(own_kafka.kdc.configuration))
    monkeypatch.setenv("KRB5CCNAME", str(tmp_path / "default-cache"))
    return own_kafka.kdc


def new_user(kdc, ticket_life="1h"):
    name = f"user-{uuid.uuid4().hex[:8]}"
    return name, kdc.add_principal(name, ticket_life)


def with_keytab(name, keytab):
    options = f'useKeyTab=true storeKey=true keyTab="{keytab}" principal="{name}@{REALM}"'
    return {"sasl.kerberos.service.name": "kafka", "sasl.jaas.config": f"{KERBEROS_MODULE} {options};"}


def test_tables_with_different_principals_share_no_tickets_and_run_no_kinit(own_kafka, kdc, tmp_path, monkeypatch):
    (tmp_path / "kinit").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    (tmp_path / "kinit").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    ada, grace = new_user(kdc), new_user(kdc)
    adas_topic = topic_of(own_kafka, ada[0])
    ddl = logged_in(own_kafka, "KERBEROS", with_keytab(*ada), "a", adas_topic)
    ddl += logged_in(own_kafka, "KERBEROS", with_keytab(*grace), "g", topic_of(own_kafka, grace[0]))
    assert rows(ddl + "INSERT INTO a VALUES (7); INSERT INTO g TABLE a; TABLE g;") == [(7,)]
    ddl += logged_in(own_kafka, "KERBEROS", with_keytab(*grace), "not_hers", adas_topic)
    assert "authorization failed" in failure(ddl + "TABLE a UNION ALL TABLE not_hers;")
    assert not (tmp_path / "ran").exists() and not (tmp_path / "default-cache").exists()


def test_a_keytab_that_is_of_no_use_is_named(own_kafka, kdc):
    (ada, _), (_, others_keytab) = new_user(kdc), new_user(kdc)
    message = failure(logged_in(own_kafka, "KERBEROS", with_keytab(ada, others_keytab)) + "TABLE t;")
    assert f"cannot get a Kerberos ticket for {ada}@{REALM}" in message
    assert "/absent" in failure(logged_in(own_kafka, "KERBEROS", with_keytab(ada, "/absent")) + "TABLE t;")


def test_a_ticket_cache_serves_only_its_own_principal(own_kafka, kdc, tmp_path):
    ada, keytab = new_user(kdc)
    plain = logged_in(own_kafka, "KERBEROS", {}, topic=topic_of(own_kafka, ada))
    assert "name a keytab" in failure(plain + "TABLE t;")
    kdc.kinit(ada, keytab, tmp_path / "default-cache")
    assert rows(plain + ROUND_TRIP) == [(7,)]
    other = {"sasl.jaas.config": f'{KERBEROS_MODULE} useTicketCache=true principal="grace";'}
    assert "cannot get a Kerberos ticket for grace" in failure(logged_in(own_kafka, "KERBEROS", other) + "TABLE t;")


def test_the_keytab_of_the_process_is_renewed_and_out_of_a_scripts_reach(own_kafka, start_cluster):
    kdc = own_kafka.kdc
    name, keytab = new_user(kdc, ticket_life="4s")
    settings = {"login.keytab": keytab, "login.principal": name, "login.contexts": "Client,KafkaClient"}
    settings = {f"security.kerberos.{key}": value for key, value in settings.items()}
    settings |= {"security.kerberos.krb5-conf.path": kdc.configuration, "millrace.security.readable-paths": kdc.folder}
    cluster = start_cluster(settings | {"restart-strategy.type": "none"}, workers=1)
    Copy(cluster, own_kafka, "KERBEROS", {"sasl.mechanism": "GSSAPI"}).passes_rows_for(7)
    reading = table("k", "b BYTES", {"connector": "filesystem", "path": keytab, "format": "raw"}) + "TABLE k;"
    refusal = millrace("run", *(f"-D{key}={value}" for key, value in settings.items()), "-e", reading)
    assert refusal.returncode == 1 and str(keytab) in refusal.stderr


@pytest.mark.parametrize(
    "login",
    [
        with_keytab("ada", "/outside/keytab"),
        {"sasl.jaas.config": f'{KERBEROS_MODULE} useTicketCache=true ticketCache="/outside/cache";'},
        oauth("file:///outside/token"),
        oauth("https://127.0.0.1:1/token", more='ssl.truststore.location="/outside/store"'),
    ],
    ids=["keytab", "ticket cache", "token", "trust store"],
)
def test_the_files_of_a_login_are_confined(own_kafka, tmp_path, login):
    script = logged_in(own_kafka, "KERBEROS", login, topic="unused") + "TABLE t;"
    refusal = millrace("run", f"-Dmillrace.security.readable-paths={tmp_path}", "-e", script)
    assert refusal.returncode == 1 and "readable-paths" in refusal.stderr


@pytest.mark.parametrize(
    "login",
    [
        with_keytab("${secret:hidden}", "/absent"),
        oauth("file:/${secret:hidden}"),
        oauth("https://127.0.0.1:1/token", more='ssl.truststore.location="/${secret:hidden}"'),
    ],
    ids=["principal", "token", "trust store"],
)
def test_a_refusal_names_a_secret_and_does_not_quote_it(own_kafka, kdc, monkeypatch, login):
    monkeypatch.setenv("MILLRACE_SECRET_HIDDEN", "hunter2")
    refusal = millrace("run", "-e", logged_in(own_kafka, "KERBEROS", login, topic="unused") + "TABLE t;")
    assert refusal.returncode == 1 and "hunter2" not in refusal.stderr
    assert "${secret:hidden}" in refusal.stderr.splitlines()[0]


@pytest.fixture
def aws(monkeypatch, tmp_path):
    (tmp_path / "credentials").write_text("[orders]\naws_access_key_id = PROFILE\naws_secret_access_key = of-profile\n")
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
        "AWS_CONFIG_FILE": tmp_path / "config",
        "AWS_ACCESS_KEY_ID": "ENVIRONMENT",
        "AWS_SECRET_ACCESS_KEY": "of-environment",
        "AWS_REGION": "eu-west-1",
    }
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


def msk(options=""):
    return {
        "sasl.mechanism": "AWS_MSK_IAM",
        "sasl.jaas.config": f"{MSK}.IAMLoginModule required {options};",
        "sasl.client.callback.handler.class": f"{MSK}.IAMClientCallbackHandler",
    }


def signature(host, parameters, secret_key):
    """Signature Version 4, for a GET of / whose only signed header is the host."""
    query = urlencode(sorted(parameters.items()), quote_via=quote)
    request = "\n".join(["GET", "/", query, f"host:{host}", "", "host", hashlib.sha256(b"").hexdigest()])
    scope = parameters["X-Amz-Credential"].split("/", 1)[1]
    text = "\n".join(
        ["AWS4-HMAC-SHA256", parameters["X-Amz-Date"], scope, hashlib.sha256(request.encode()).hexdigest()]
    )
    key = b"AWS4" + secret_key.encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def check_last_msk_token(own_kafka, access_key, secret_key, session=None):
    """Against the form that AWS's own signers give it."""
    token = own_kafka.recorded_tokens.read_text().splitlines()[-1].split()[0]
    assert not set(token) & set("+/=")
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    assert (url.scheme, url.netloc, url.path or "/") == ("https", "kafka.eu-west-1.amazonaws.com", "/")
    parameters = dict(parse_qsl(url.query))
    signed_at = datetime.strptime(parameters["X-Amz-Date"], "%Y%m%dT%H%M%S%z")
    assert abs(datetime.now(UTC) - signed_at) < timedelta(minutes=2)
    signed = {
        "Action": "kafka-cluster:Connect",
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": f"{access_key}/{signed_at:%Y%m%d}/eu-west-1/kafka-cluster/aws4_request",
        "X-Amz-Date": parameters["X-Amz-Date"],
        "X-Amz-Expires": "900",
        "X-Amz-SignedHeaders": "host",
    } | ({"X-Amz-Security-Token": session} if session else {})
    assert parameters == signed | {
        "X-Amz-Signature": signature(url.netloc, signed, secret_key),
        "User-Agent": "millrace",
    }


def test_msk_gets_a_token_signed_with_the_default_credentials_or_a_profile(own_kafka, aws):
    assert rows(logged_in(own_kafka, "RECORDING", msk()) + ROUND_TRIP) == [(7,)]
    check_last_msk_token(own_kafka, "ENVIRONMENT", "of-environment")
    as_oauth = {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.jaas.config": f'{OAUTH_MODULE} awsProfileName="orders";',
        "sasl.login.callback.handler.class": f"{MSK}.IAMOAuthBearerLoginCallbackHandler",
        "sasl.client.callback.handler.class": f"{MSK}.IAMOAuthBearerLoginCallbackHandler",
    }
    assert rows(logged_in(own_kafka, "RECORDING", as_oauth) + "TABLE t;") == []
    check_last_msk_token(own_kafka, "PROFILE", "of-profile")
    message = failure(logged_in(own_kafka, "RECORDING", msk('awsProfileName="absent"')) + "TABLE t;")
    assert "profile 'absent' gives no credentials" in message


class Sts(http.server.BaseHTTPRequestHandler):
    """Lets the environment's key assume one role."""

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = [form.get(name) for name in ("Action", "RoleArn", "RoleSessionName")]
        if (
            asked == ["AssumeRole", "arn:aws:iam::1:role/orders", "job"]
            and "=ENVIRONMENT/" in self.headers["Authorization"]
        ):
            status = 200
            body = f"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
                <AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>of-role</SecretAccessKey>
                <SessionToken>a+b/c=</SessionToken>
                <Expiration>{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}</Expiration>
                </Credentials></AssumeRoleResult></AssumeRoleResponse>"""
        else:
            status, body = 403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def test_msk_gets_a_token_signed_with_an_assumed_role(own_kafka, aws, monkeypatch, request):
    sts = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sts)
    threading.Thread(target=sts.serve_forever, args=(0.05,), daemon=True).start()
    request.addfinalizer(sts.server_close)
    request.addfinalizer(sts.shutdown)
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"http://127.0.0.1:{sts.server_port}")
    login = msk('awsRoleArn="arn:aws:iam::1:role/orders" awsRoleSessionName="job" awsStsRegion="us-west-2"')
    assert rows(logged_in(own_kafka, "RECORDING", login) + "TABLE t;") == []
    check_last_msk_token(own_kafka, "ROLE", "of-role", session="a+b/c=")
    message = failure(logged_in(own_kafka, "RECORDING", msk('awsRoleArn="arn:aws:iam::1:role/other"')) + "TABLE t;")
    assert "cannot assume the AWS role arn:aws:iam::1:role/other: AccessDenied" in message
