"""The pytest plugin that provides a real broker."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.kafka_cluster import QUICK_SETTINGS, Cluster
from tests.support.kafka_jars import NoBroker
from tests.support.programs import unavailable

IMAGE = "confluentinc/cp-kafka:7.9.0"


@contextmanager
def own_cluster(*arguments, **options):
    """A `Cluster` from the jars, for tests that stop or secure brokers."""
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(Cluster(*arguments, **options))
        except NoBroker as error:
            unavailable(str(error))
        yield cluster


def _docker_runs():
    docker = shutil.which("docker")
    return docker and subprocess.run([docker, "info"], capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def brokers():
    """The address of a broker that all tests share, so topic and group names must be unique."""
    if address := os.environ.get("STREAM_NB_TEST_BROKERS"):
        yield address
    elif _docker_runs():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer(IMAGE).with_kraft()
        for name, value in QUICK_SETTINGS.items():
            container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", str(value))
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        with own_cluster() as cluster:
            yield cluster.brokers


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "brokers" in getattr(item, "fixturenames", ()):
            item.add_marker("kafka")
