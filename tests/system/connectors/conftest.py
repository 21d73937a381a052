import uuid
from contextlib import closing
from types import SimpleNamespace

import pytest

from devkit.certificates import make_certificate
from devkit.followed_query import FollowedQuery
from devkit.kafka import ApacheKafka
from devkit.kafka_proxy import KafkaProxy
from devkit.kerberos import REALM, Kdc
from devkit.mysql import GTIDS, WITHOUT_SYNC, Mysql
from devkit.postgres import Postgres
from devkit.processes import free_port

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="lovelace-1815";'
OAUTH = 'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b"'
KERBEROS = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true isInitiator=false"


@pytest.fixture(scope="session")
def own_kafka_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    authority, identity = make_certificate(folder, "broker")
    client_certificate, client_identity = make_certificate(folder, "client")
    protocols = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "PROXIED": "PLAINTEXT", "ASTRAY": "PLAINTEXT"}
    protocols |= dict.fromkeys(["OAUTH", "RECORDING", "KERBEROS"], "SASL_PLAINTEXT")
    kdc = Kdc(tmp_path_factory.mktemp("kdc"))
    service = f'keyTab="{kdc.add_principal("kafka/127.0.0.1")}" principal="kafka/127.0.0.1@{REALM}"'
    recorded_tokens = folder / "tokens"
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
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": LOGIN,
        "listener.name.login.scram-sha-256.sasl.jaas.config": LOGIN.replace("plain.Plain", "scram.Scram"),
        "listener.name.login.scram-sha-512.sasl.jaas.config": LOGIN.replace("plain.Plain", "scram.Scram"),
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oauth.oauthbearer.sasl.jaas.config": f"{OAUTH};",
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,  # So a session ends with its token.
        "listener.name.recording.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.recording.oauthbearer.sasl.jaas.config": f'{OAUTH} record="{recorded_tokens}";',
        "listener.name.recording.oauthbearer.sasl.server.callback.handler.class": "RecordingValidator",
        "listener.name.kerberos.sasl.enabled.mechanisms": "GSSAPI",
        "listener.name.kerberos.gssapi.sasl.jaas.config": f"{KERBEROS} {service};",
        "listener.name.kerberos.gssapi.connections.max.reauth.ms": 2000,
        "sasl.kerberos.service.name": "kafka",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
        "broker.session.timeout.ms": 2000,
        "broker.heartbeat.interval.ms": 200,
        "auto.create.topics.enable": "false",
    }
    advertised_ports = {"PROXIED": proxy_port, "ASTRAY": free_port()}
    kafka = ApacheKafka(folder, properties, ports, advertised_ports, [f"-Djava.security.krb5.conf={kdc.configuration}"])
    yield SimpleNamespace(
        kafka=kafka,
        address=kafka.address,
        ports=ports,
        data=folder / "data",
        proxy_port=proxy_port,
        authority=authority,
        client_identity=client_identity,
        kdc=kdc,
        recorded_tokens=recorded_tokens,
    )
    kafka.server.kill()
    kdc.server.kill()


@pytest.fixture
def own_kafka(brokers, request):
    """A broker that a test may restart, with listeners for TLS, for logins, for a proxy, and one that misleads."""
    return request.getfixturevalue("own_kafka_server")


@pytest.fixture
def proxy(own_kafka):
    proxy = KafkaProxy(own_kafka.proxy_port, own_kafka.ports["PROXIED"])
    yield proxy
    proxy.close()


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres(fsync="off", log_statement="all", wal_level="logical", max_replication_slots="99")) as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with closing(Mysql(**GTIDS, **WITHOUT_SYNC)) as server:
        yield server


@pytest.fixture
def name():
    """For a table, a slot or a database."""
    return f"t{uuid.uuid4().hex}"


@pytest.fixture
def follow(tmp_path):
    """Takes a script that ends in a query without an end."""
    started = []

    def start(script, **settings):
        started.append(FollowedQuery(script, tmp_path / f"query-{len(started)}.log", settings))
        return started[-1]

    yield start
    for query in started:
        query.close()
