"""Faults that only a state file has."""

import random
import subprocess
from contextlib import suppress

import pytest

from stream_nb.envelope import Envelope
from stream_nb.errors import Unavailable
from stream_nb.worker.client import Client
from tests.support.programs import require, wait_for
from tests.support.workers import COMMAND, Site
from tests.worker.feeding import SMALL, labels, learn, metric, send, wait_until_learned


@pytest.fixture
def small_disk(tmp_path):
    mount = [require("mount"), "-t", "tmpfs", "-o", "size=24m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run([require("umount"), "--lazy", tmp_path], check=True)


def test_a_worker_waits_out_a_full_disk(small_disk):
    site = Site(small_disk, flags=SMALL)
    with Client(site.settings) as client:
        client.set_paused(True)
    send(site, labels(3000))
    with site.worker() as worker, Client(site.settings) as client:
        wait_for(lambda: metric(worker, "input_lag", input="labelled"), "the worker to join")
        with worker.replica.lock:  # Holds the follower back until the disk is full.
            client.set_paused(False)
            with suppress(OSError):
                (small_disk / "ballast").write_bytes(bytes(32 * 2**20))
        wait_for(lambda: metric(worker, "transport_errors_total", task="input"), "a failed commit")
        with pytest.raises(Unavailable, match="is full"):
            send(site, [Envelope(bytes(8 * 2**20), label="ham")])
        assert worker.is_ready and not worker.stuck_tasks()
        (small_disk / "ballast").unlink()
        wait_until_learned(worker, 3000)
        wait_for(lambda: metric(worker, "labels_total", outcome="learned") == 3000, "the count")
        assert metric(worker, "labels_total", outcome="duplicate") == 0


def test_learn_runs_beside_a_worker_and_both_write_snapshots(tmp_path):
    site = Site(tmp_path, flags=SMALL | {"snapshots.every_updates": 100})
    mbox = tmp_path / "spam.mbox"
    mbox.write_bytes(
        b"".join(b"From a@example.com\n%s\n" % e.message for e in labels(3000, 10_000))
    )
    command = [*COMMAND, "learn", "--label", "spam", mbox]
    with site.worker() as worker, subprocess.Popen(command, env=site.environment()) as learner:
        sent = 0
        while learner.poll() is None:
            send(site, labels(20, first=sent))
            sent += 20
            with suppress(subprocess.TimeoutExpired):
                learner.wait(0.1)
        assert learner.returncode == 0
        wait_until_learned(worker, 3000 + sent)
        with Client(site.settings) as client:
            assert client.status()["digest"] == worker.describe_model()["digest"]


def test_the_state_file_levels_off(tmp_path):
    flags = SMALL | {"model.undo_window": 200, "snapshots.every_updates": 400}
    site, rng, sizes = Site(tmp_path, flags=flags), random.Random(0), []
    words = ["".join(rng.choices("abcdefghij", k=6)) for _ in range(5000)]
    for _ in range(24):
        texts = [" ".join(rng.choices(words, k=200)) for _ in range(400)]
        learn(site, [Envelope(text, label="ham", source="feed") for text in texts])
        sizes.append(sum(file.stat().st_size for file in site.settings.state.iterdir()))
    assert max(sizes[12:]) < 1.25 * max(sizes[:6])
