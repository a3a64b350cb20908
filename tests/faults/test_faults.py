"""A short seeded run of the fault harness, and proof that its checker can fail."""

import pytest

from tests.faults import crashes, mishaps
from tests.faults.run import Run
from tests.faults.steps import STEPS, transaction_steps


def test_every_procedure_has_numbered_steps():
    assert {"batch-4", "kafka-python-3", "confluent-3", "snapshot-5"} <= set(STEPS)


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_crashes_on_kafka_lose_and_double_nothing(tmp_path, brokers, client):
    with Run(tmp_path, brokers, seed=1, flags={"kafka.client": client}) as run:
        last_in_transaction = transaction_steps(run.site.settings)[-1]
        crashes.kill_at_steps(run, [last_in_transaction, "batch-4", "snapshot-2"])
        crashes.freeze_past_the_session_timeout(run, rounds=1)
        assert run.finish() == []


def test_crashes_on_the_embedded_default_lose_and_double_nothing(tmp_path):
    with Run(tmp_path, seed=2) as run:
        crashes.kill_at_steps(run, ["batch-3", "snapshot-5"])
        run.drain()
        crashes.kill_at_random(run, kills=2)
        assert run.finish() == []


def test_labels_count_once_after_offsets_are_reset(tmp_path, brokers):
    with Run(tmp_path, brokers) as run:
        mishaps.reset_offsets(run)
        assert run.history.read_again
        assert run.finish() == []


def test_the_checker_sees_labels_that_count_twice(tmp_path, brokers):
    with Run(tmp_path, brokers) as run:
        mishaps.reset_offsets(run, defect="no-marks")
        assert run.finish() == [
            "models with wrong class totals: 1",
            "replicas that differ from the replay: 1",
        ]


@pytest.mark.parametrize(
    ("defect", "harm"), [("outputs-first", "doubled"), ("offsets-first", "lost")]
)
def test_the_checker_sees_a_commit_that_is_not_atomic(tmp_path, defect, harm):
    with Run(tmp_path) as run:
        run.bury(run.start(defect=defect), -9)
        run.start_working()
        found = {violation.split(":")[0] for violation in run.finish()}
        assert {f"predictions {harm}", f"updates {harm}"} <= found
