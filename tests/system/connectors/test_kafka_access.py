"""TLS, logins, secrets, and what a user is told when Kafka cannot be used."""

import socket
import struct
import subprocess
from contextlib import closing

import pytest
from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from devkit import kafka
from devkit.certificates import make_certificate, make_key_store, make_trust_store
from devkit.kafka_proxy import KafkaProxy, Request, Trap
from devkit.network import Link
from devkit.processes import free_port
from devkit.tables import BOUNDED, failure, rows, table, topic_options

PASSWORD = "lovelace-1815"
ROUND_TRIP = "INSERT INTO t VALUES (7); SELECT * FROM t;"


def on_listener(own_kafka, listener, **properties):
    options = topic_options(f"127.0.0.1:{own_kafka.ports[listener]}", kafka.create_topic(own_kafka.address, 1))
    named = {f"properties.{name.replace('_', '.')}": value for name, value in properties.items()}
    return table("t", "n INT", options, BOUNDED, named)


def with_login(own_kafka, password, mechanism="PLAIN"):
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    shaded = f"org.apache.flink.kafka.shaded.org.apache.kafka.common.security.{module}"
    return on_listener(
        own_kafka,
        "LOGIN",
        security_protocol="SASL_SSL",
        ssl_truststore_location=own_kafka.authority,
        sasl_mechanism=mechanism,
        sasl_jaas_config=f'{shaded} required username="ada" password="{password}";',
    )


def test_tls_checks_the_broker_and_shows_a_certificate(own_kafka):
    trusting = {"security_protocol": "SSL", "ssl_truststore_location": own_kafka.authority}
    assert rows(on_listener(own_kafka, "TLS", **trusting) + ROUND_TRIP) == [(7,)]
    assert "cannot set up TLS" in failure(on_listener(own_kafka, "TLS", security_protocol="SSL") + ROUND_TRIP)
    known = on_listener(own_kafka, "MUTUAL", **trusting, ssl_keystore_location=own_kafka.client_identity)
    assert rows(known + ROUND_TRIP) == [(7,)]


def test_tls_trusts_the_machines_authorities_by_default(own_kafka, monkeypatch):
    # OpenSSL reads the variable by itself too, so what librdkafka is told shows only in the error.
    monkeypatch.setenv("SSL_CERT_FILE", "/absent")
    assert "ssl.ca.location" in failure(on_listener(own_kafka, "TLS", security_protocol="SSL") + "TABLE t;")
    monkeypatch.setenv("SSL_CERT_FILE", str(own_kafka.authority))
    assert rows(on_listener(own_kafka, "TLS", security_protocol="SSL") + ROUND_TRIP) == [(7,)]


def test_pkcs12_stores_are_known_by_their_content(own_kafka, tmp_path):
    other, _ = make_certificate(tmp_path, "another")
    stores = {
        "security_protocol": "SSL",
        "ssl_truststore_location": make_trust_store(tmp_path / "trust.jks", "changeit", other, own_kafka.authority),
        "ssl_truststore_password": "changeit",
        "ssl_keystore_location": make_key_store(tmp_path / "key.jks", "hopper", own_kafka.client_identity),
        "ssl_keystore_password": "hopper",
    }
    assert rows(on_listener(own_kafka, "MUTUAL", **stores) + ROUND_TRIP) == [(7,)]

    def failure_with(**changed):
        return failure(on_listener(own_kafka, "MUTUAL", **stores | changed) + "TABLE t;")

    message = failure_with(ssl_truststore_password="babbage")
    assert "the password does not open the trust store" in message and "babbage" not in message
    old = make_trust_store(tmp_path / "old.jks", "changeit", own_kafka.authority, format="JKS")
    assert "keytool -importkeystore" in failure_with(ssl_truststore_location=old)
    obsolete = ["-in", own_kafka.client_identity, "-passout", "pass:hopper", "-out", tmp_path / "obsolete.p12"]
    subprocess.run(["openssl", "pkcs12", "-export", "-legacy", *obsolete], check=True)
    assert "keytool -importkeystore" in failure_with(ssl_keystore_location=tmp_path / "obsolete.p12")


def test_a_wrong_password_is_named_and_not_shown(own_kafka):
    assert rows(with_login(own_kafka, PASSWORD) + ROUND_TRIP) == [(7,)]
    message = failure(with_login(own_kafka, "babbage-1791") + ROUND_TRIP)
    assert "refused the login" in message and "babbage" not in message


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram(own_kafka, mechanism):
    credential = ScramCredentialInfo(ScramMechanism[mechanism.replace("-", "_")], 4096)
    admin = AdminClient(kafka.client_settings(own_kafka.address))
    admin.alter_user_scram_credentials([UserScramCredentialUpsertion("ada", credential, PASSWORD.encode())])[
        "ada"
    ].result()
    assert rows(with_login(own_kafka, PASSWORD, mechanism) + ROUND_TRIP) == [(7,)]
    assert "refused the login" in failure(with_login(own_kafka, "babbage-1791", mechanism) + ROUND_TRIP)


@pytest.mark.parametrize("step", [Request.SASL_HANDSHAKE, Request.SASL_AUTHENTICATE], ids=lambda step: step.name)
def test_a_connection_that_closes_during_a_login_is_made_again(own_kafka, tmp_path, step):
    (tmp_path / "token").write_text("anything")
    with closing(KafkaProxy(free_port(), own_kafka.ports["RECORDING"])) as proxy:
        trap = proxy.set_trap(Trap(step, answered=False, action=lambda: None))
        login = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "OAUTHBEARER"}
        login |= {"sasl_oauthbearer_token_endpoint_url": f"file://{tmp_path}/token", "bootstrap_servers": proxy.address}
        assert rows(on_listener(own_kafka, "RECORDING", **login) + ROUND_TRIP) == [(7,)]
        assert trap.sprung.is_set()


@pytest.mark.parametrize("resets", [False, True], ids=["closed", "reset"])
def test_a_connection_that_ends_during_the_tls_handshake_is_made_again(own_kafka, resets):
    class FailsOnce(Link):
        has_failed = False

        def _serve(self, client):
            if self.has_failed:
                return super()._serve(client)
            self.has_failed = True
            client.recv(65536)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
            return client.close()

    with closing(FailsOnce(own_kafka.ports["TLS"], free_port())) as link:
        tls = {"security_protocol": "SSL", "ssl_truststore_location": own_kafka.authority}
        ddl = on_listener(own_kafka, "TLS", **tls, bootstrap_servers=f"127.0.0.1:{link.port}")
        assert rows(ddl + ROUND_TRIP) == [(7,)] and link.has_failed


def test_a_secret_is_looked_up_where_it_is_used_and_stored_nowhere(own_kafka, start_cluster, tmp_path, monkeypatch):
    ddl = with_login(own_kafka, "${secret:kafka-password}")
    assert "MILLRACE_SECRET_KAFKA_PASSWORD" in failure(ddl + ROUND_TRIP)
    with monkeypatch.context() as patch:
        patch.setenv("MILLRACE_SECRET_KAFKA_PASSWORD", PASSWORD)
        assert rows(ddl + ROUND_TRIP) == [(7,)]

    (tmp_path / "kafka-password").write_text(PASSWORD + "\n")
    monkeypatch.setenv("MILLRACE_SECRETS_DIR", str(tmp_path))
    cluster = start_cluster(workers=1)
    monkeypatch.delenv("MILLRACE_SECRETS_DIR")
    endless = table("g", "n INT", {"connector": "datagen", "rows-per-second": 10})
    job = cluster.submit(ddl + endless + "INSERT INTO t SELECT * FROM g;")
    cluster.wait_for_checkpoint(job)
    cluster.manager.kill()
    stored = [path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file()]
    assert any(b"${secret:kafka-password}" in content for content in stored)
    assert not any(PASSWORD.encode() in content for content in stored)


def test_a_password_in_the_script_is_not_shown_again(own_kafka, start_cluster):
    ddl = with_login(own_kafka, PASSWORD)
    assert PASSWORD not in str(rows(ddl + "SHOW CREATE TABLE t; EXPLAIN INSERT INTO t SELECT * FROM t;"))
    cluster = start_cluster(workers=1)
    job = cluster.submit(ddl + "INSERT INTO t VALUES (1);")
    assert PASSWORD not in str(cluster.wait_for_state(job, "FINISHED")) + cluster.logs()


@pytest.mark.parametrize("statement", ["SELECT * FROM t;", "INSERT INTO t VALUES (1);"], ids=["source", "sink"])
def test_a_wrong_advertised_address_is_named(own_kafka, statement):
    assert "advertised.listeners" in failure(on_listener(own_kafka, "ASTRAY") + statement)


def test_a_broker_that_is_not_there_is_named():
    options = topic_options(f"127.0.0.1:{free_port()}", "any")
    assert "cannot reach Kafka at 127.0.0.1" in failure(table("t", "n INT", options, BOUNDED) + "SELECT * FROM t;")


def test_a_missing_topic_and_a_group_without_offsets_are_named(brokers):
    topic = kafka.create_topic(brokers, 1)
    message = failure(table("t", "n INT", topic_options(brokers, topic + "x"), BOUNDED) + "SELECT * FROM t;")
    assert "does not exist" in message and f"did you mean '{topic}'" in message
    grouped = table("t", "n INT", topic_options(brokers, topic), {"properties.group.id": topic})
    assert "has no committed offset" in failure(grouped + "SELECT * FROM t;")


def test_a_running_job_says_that_its_brokers_are_gone_until_they_are_back(own_kafka, proxy, start_cluster):
    cluster = start_cluster({"millrace.diagnosis.delay": "500 ms"}, workers=1)
    topic = kafka.create_topic(own_kafka.address, 1)
    kafka.produce(own_kafka.address, topic, [{"value": '{"n": 1}'}])
    source = table("t", "n INT", topic_options(proxy.address, topic), {"scan.startup.mode": "earliest-offset"})
    job = cluster.submit(
        source + table("sink", "n INT", {"connector": "blackhole"}) + "INSERT INTO sink SELECT * FROM t"
    )

    def is_said():
        messages = [each["message"] for each in cluster.job(job)["millrace"]["diagnoses"]]
        return any(f"gets no answer from the brokers of topic {topic}" in message for message in messages)

    cluster.manager.wait_until("the row", lambda: cluster.subtasks(job, "sink")[0]["read-records"] == 1)
    proxy.is_down = True
    cluster.manager.wait_until("the diagnosis", is_said)
    proxy.is_down = False
    cluster.manager.wait_until("the diagnosis to go", lambda: not is_said())
