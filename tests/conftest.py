import pytest

from devkit import kafka


@pytest.fixture(scope="session")
def any_brokers():
    """A broker, which may be librdkafka's built-in one."""
    with kafka.broker() as address:
        yield address


@pytest.fixture
def brokers(any_brokers):
    """Apache Kafka."""
    if kafka.is_mock():
        pytest.skip("the built-in broker has no transactions, no admin API and little room")
    return any_brokers
