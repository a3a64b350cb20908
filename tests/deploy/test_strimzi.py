"""A real broker, set up as Strimzi's operators would from the overlay, with a worker on it."""

from itertools import islice

import pytest
import requests
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from stream_nb.demo.mail import generate
from stream_nb.records import Outgoing
from stream_nb.transport.base import TopicSpec
from tests.deploy.manifests import Pod, build, find
from tests.support.kafka_fixtures import own_cluster
from tests.support.programs import require, wait_for
from tests.support.workers import Site

pytestmark = pytest.mark.kafka
NAMES = {"transactionalId": "TRANSACTIONAL_ID", "DescribeConfigs": "DESCRIBE_CONFIGS"}
NAMES |= {"prefix": "PREFIXED"}


def acls_of(user):
    def named(names, name):
        return names[NAMES.get(name, name.upper())]

    for rule in user["spec"]["authorization"]["acls"]:
        resource = rule["resource"]
        match = named(ACLResourcePatternType, resource.get("patternType", "literal"))
        pattern = ResourcePattern(named(ResourceType, resource["type"]), resource["name"], match)
        for name in rule["operations"]:
            operation = named(ACLOperation, name)
            yield ACL("User:CN=client", "*", operation, ACLPermissionType.ALLOW, pattern)


def topics_of(objects):
    for topic in (o for o in objects if o["kind"] == "KafkaTopic"):
        # This broker is a single node.
        config = topic["spec"]["config"] | {"min.insync.replicas": "1"}
        yield TopicSpec(topic["metadata"]["name"], topic["spec"]["partitions"], config, 1)


def test_a_worker_does_all_its_work_with_the_user_s_certificate_and_acls(tmp_path):
    require("openssl")
    objects = build("strimzi")
    with own_cluster(secured=True, settings={"super.users": "User:ANONYMOUS"}) as cluster:
        site = Site(tmp_path, flags={"brokers": cluster.brokers}, create=False)
        with site.transport() as transport:
            transport.create_topics(list(topics_of(objects)))
        with KafkaAdminClient(bootstrap_servers=cluster.brokers) as admin:
            assert not admin.create_acls(list(acls_of(find(objects, "KafkaUser"))))["failed"]
        ca, certificate, key = (
            (cluster.folder / name).read_text() for name in ("ca.pem", "client.pem", "client.key")
        )
        secrets = {
            "my-cluster-cluster-ca-cert": {"ca.crt": ca},
            "stream-nb": {"user.crt": certificate, "user.key": key},
            "stream-nb-secrets": {"STREAM_NB_HTTP_TOKEN": "token"},
        }
        variables = {
            "STREAM_NB_BROKERS": cluster.address("MTLS"),
            "STREAM_NB_SNAPSHOTS_EVERY_UPDATES": "1",
        }
        mails = islice(generate(), 10)
        with Pod(objects, "Deployment", tmp_path, secrets, variables).start() as worker:
            worker.wait_until_ready()
            site.write([Outgoing(site.topics.unlabelled, v) for v in (next(mails)[0], b"")])
            site.wait_for_json(site.topics.predictions, 1)
            site.wait_for_json(site.topics.dead_letters, 1)

            def snapshots():
                return worker.metric("stream_nb_snapshots_total", result="written")

            for _ in range(3):
                (mail, label), before = next(mails), snapshots()
                headers = {"Authorization": "Bearer token", "Content-Type": "message/rfc822"}
                url = f"{worker.url}/v1/learn?label={label}"
                requests.post(url, mail, headers=headers, timeout=30).raise_for_status()
                wait_for(lambda: snapshots() > before, "a snapshot")  # noqa: B023

            with site.transport() as transport:
                for topic in (site.topics.updates, site.topics.snapshots):
                    assert transport.bounds(topic, 0).start > 0, f"{topic} was not trimmed"
            assert worker.stop() == 0, worker.log()
