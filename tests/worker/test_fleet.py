from itertools import islice

from stream_nb.demo.mail import generate
from tests.support.workers import Site
from tests.worker.fleet import pass_through_a_fleet


def test_two_workers_a_kill_and_a_late_third_agree(tmp_path, brokers):
    flags = {
        "snapshots.every_seconds": 1,
        "kafka.session_timeout": 4,
        "kafka.transaction_timeout": 4,
    }
    pairs = list(islice(generate(), 1000))
    model = pass_through_a_fleet(Site(tmp_path, brokers, flags), pairs + pairs[:50])
    assert sum(model["classes"].values()) == 1000
