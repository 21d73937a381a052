from types import SimpleNamespace

import pytest

from devkit.certificates import make_certificate
from devkit.kafka import ApacheKafka
from devkit.kafka_proxy import KafkaProxy
from devkit.processes import free_port

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="lovelace-1815";'


@pytest.fixture(scope="session")
def own_kafka_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    authority, identity = make_certificate(folder, "broker")
    client_certificate, client_identity = make_certificate(folder, "client")
    protocols = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "PROXIED": "PLAINTEXT", "ASTRAY": "PLAINTEXT"}
    ports = {name: free_port() for name in protocols}
    proxy_port = free_port()
    properties = {
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
        + ",".join(f"{name}:{protocol}" for name, protocol in protocols.items()),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": identity,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client_certificate,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
        "listener.name.login.plain.sasl.jaas.config": LOGIN,
        "listener.name.login.scram-sha-256.sasl.jaas.config": LOGIN.replace("plain.Plain", "scram.Scram"),
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
        "broker.session.timeout.ms": 2000,
        "broker.heartbeat.interval.ms": 200,
        "auto.create.topics.enable": "false",
    }
    kafka = ApacheKafka(folder, properties, ports, advertised_ports={"PROXIED": proxy_port, "ASTRAY": free_port()})
    yield SimpleNamespace(
        kafka=kafka,
        address=kafka.address,
        ports=ports,
        proxy_port=proxy_port,
        authority=authority,
        client_identity=client_identity,
    )
    kafka.server.kill()


@pytest.fixture
def own_kafka(brokers, request):
    """A broker that a test may restart, with listeners for TLS, for logins, for a proxy, and one that misleads."""
    return request.getfixturevalue("own_kafka_server")


@pytest.fixture
def proxy(own_kafka):
    proxy = KafkaProxy(own_kafka.proxy_port, own_kafka.ports["PROXIED"])
    yield proxy
    proxy.close()
