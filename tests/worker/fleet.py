"""A stream of mail through two workers on Kafka, one of which is killed on the way.

A test runs it on generated mail. `python -m tests.worker.fleet PATH` runs it on any labelled mail.
"""

import json
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from stream_nb import Classifier
from stream_nb.records import Outgoing
from stream_nb.sources import read
from tests.support.kafka_cluster import Cluster
from tests.support.programs import wait_for
from tests.support.workers import Site


def pass_through_a_fleet(site, pairs):
    offline, topics = Classifier(), site.topics
    offline.learn_many(*zip(*pairs, strict=True))
    records = []
    for number, (mail, label) in enumerate(pairs):
        key = offline.identify(mail).encode()
        records.append(Outgoing(topics.labelled, mail, key, [("label", label.encode())]))
        records.append(Outgoing(topics.unlabelled, mail, key, [("id", b"%d" % number)]))

    with ExitStack() as stack:
        first, victim = (stack.enter_context(site.process()) for _ in range(2))
        for worker in (first, victim):
            wait_for(
                lambda w=worker: '"labelled": 3' in w.log(), "the partitions to be shared", 180
            )
        half = len(records) // 2
        site.write(records[:half])
        wait_for(lambda: victim.metric("stream_nb_predictions_total"), "work", interval=0.01)
        victim.kill()
        site.write(records[half:])
        second = stack.enter_context(site.process()).wait_until_ready()

        site.wait_for_json(topics.predictions, len(pairs))
        wait_for(lambda: first.model()["classes"] == offline.classes, "every label", 120)
        wait_for(lambda: not first.metric("stream_nb_input_lag"), "the duplicates too")
        wait_for(lambda: "snapshot written" in first.log() + second.log(), "a snapshot")
        late = stack.enter_context(site.process()).wait_until_ready()
        wait_for(lambda: first.model() == second.model() == late.model(), "equal replicas")
        model = late.model()
        assert "snapshot restored" in late.log()
        assert [worker.stop() for worker in (first, second, late)] == [0, 0, 0]

    ids = Counter(json.loads(record.value)["id"] for record in site.read(topics.predictions))
    assert ids == Counter(map(str, range(len(pairs))))
    assert model["classes"] == offline.classes
    assert site.read(topics.dead_letters) == []
    return model


if __name__ == "__main__":
    mails = [(item.message, item.label) for item in read(sys.argv[1])]
    with Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), cluster.brokers, {"snapshots.every_seconds": 5})
        model = pass_through_a_fleet(site, mails)
    print(f"{len(mails)} mails, one prediction each. All three replicas have {model}")
