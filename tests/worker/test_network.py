from pathlib import Path

import pytest

from stream_nb import Classifier
from stream_nb.bayesnet import Network
from stream_nb.envelope import Envelope
from tests.worker.feeding import send, wait_until_learned

MAIL = Path(__file__).parents[2] / "config" / "mail-network.toml"


def test_a_worker_learns_the_mail_example_and_a_replica_needs_no_file(make_site):
    site = make_site()
    rows = Network.load(MAIL).sample(200)
    labels = [row.pop("label") for row in rows]
    offline = Classifier("network", structure=MAIL)
    offline.learn_many(rows, labels)

    with site.worker({"model": "network", "model.options.structure": str(MAIL)}) as worker:
        send(site, [Envelope(row, label=label) for row, label in zip(rows, labels, strict=True)])
        wait_until_learned(worker, 200)
    with site.worker() as replica:
        assert replica.describe_model()["digest"] == offline.digest()
        send(site, [Envelope({"dmarc": "fail"}, id="1")])
        (prediction,) = site.wait_for_json(site.topics.predictions, 1)
    expected = offline.classify({"dmarc": "fail"}).probabilities
    assert prediction["probabilities"] == pytest.approx(expected)
