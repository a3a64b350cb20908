"""A long run of one worker on a real broker: `python -m benchmarks.soak DATA`.

Every fourth label is a SpamAssassin mail and the others are generated ones, each with a new id and
new words in its subject. Each is classified too, and so are four texts of one line.
"""

import argparse
import random
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from benchmarks.timing import Figure, table
from stream_nb.demo.mail import generate
from stream_nb.records import Outgoing
from stream_nb.sources import read
from tests.support.kafka_cluster import Cluster
from tests.support.programs import wait_for
from tests.support.workers import Site

ROUND = 500
_LETTERS = b"bcdfghklmaeiou  " * 16
MOST_WAITING = 40_000
MB = 10**6


def rounds(site, data, count):
    rng = random.Random(0)
    real = cycle([(item.message, item.label) for item in read(data / "spamassassin")])
    generated = cycle(list(islice(generate(), 20_000)))
    for first in range(0, count, ROUND):
        records = []
        for number in range(first, first + ROUND):
            mail, label = next(generated if number % 4 else real)
            fresh = rng.randbytes(50).translate(_LETTERS)
            mail = mail.replace(b"\nSubject: ", b"\nSubject: %b " % fresh, 1)
            headers = [("id", b"%d" % number), ("label", label.encode())]
            records.append(Outgoing(site.topics.labelled, mail, headers=headers))
            records.append(Outgoing(site.topics.unlabelled, mail))
            records += [Outgoing(site.topics.unlabelled, b'{"text": "%b"}' % fresh)] * 4
        yield records


def peak_memory(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / MB


def trim_consumed(site, transport):
    """Stands in for retention, so that the run fits a small disk."""
    for topic in site.topics.inputs:
        for partition, offset in transport.committed(site.settings.group, topic).items():
            transport.trim(topic, partition, offset)


def handled(worker):
    return worker.metric("stream_nb_predictions_total") + worker.metric("stream_nb_class_messages")


def soak(site, cluster, data, labels):
    def on_disk(topic):
        return sum(f.stat().st_size for f in cluster.folder.glob(f"**/{topic}-0/*.log")) / MB

    def held(topic):
        bounds = transport.bounds(topic, 0)
        return bounds.end - bounds.start

    with site.process() as worker, site.transport() as transport:
        worker.wait_until_ready()
        print("| Labels | Resident MB | Peak MB | Updates held | Their MB | Snapshots' MB |")
        print("|--:|--:|--:|--:|--:|--:|")
        sent = 0
        with closing(transport.writer()) as writer:
            for number, records in enumerate(rounds(site, data, labels), 1):
                writer.write(records)
                sent += len(records)
                if number % 5 == 0:
                    wait_for(lambda n=sent: n - handled(worker) < MOST_WAITING, "room", 300, 0.5)
                if number * ROUND % (labels // 10) == 0:
                    trim_consumed(site, transport)
                    resident = worker.metric("process_resident_memory_bytes") / MB
                    internal = site.topics.updates, site.topics.snapshots
                    cells = number * ROUND, resident, peak_memory(worker), held(internal[0])
                    row = (f"{cell:,.0f} |" for cell in (*cells, *map(on_disk, internal)))
                    print("|", *row, flush=True)
        wait_for(lambda: handled(worker) == sent, "exactly one result per message", 600, 0.5)
        yield Figure("A worker's peak memory", peak_memory(worker), "MB", at_most=1000)
        started = time.monotonic()
        with site.process() as late:
            late.wait_until_ready()
            yield Figure("A new replica is ready in", time.monotonic() - started, "s", at_most=15)
            yield Figure("Its peak memory", peak_memory(late), "MB")
            assert late.model() == worker.model()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("data", type=Path, help="the folder of unpacked public data sets")
    parser.add_argument("--labels", type=int, default=1_000_000, help="a multiple of 5,000")
    arguments = parser.parse_args()
    prompt = {"log.retention.check.interval.ms": 5000, "log.segment.delete.delay.ms": 1000}
    with Cluster(settings=prompt) as cluster, tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), cluster.brokers)
        figures = list(soak(site, cluster, arguments.data, arguments.labels))
    print(f"\n{table(figures)}")


if __name__ == "__main__":
    main()
