"""A transport with topics of its own, and the loops that every test needs."""

import uuid
from contextlib import ExitStack, closing, suppress

from stream_nb.errors import Unavailable
from stream_nb.records import Outgoing
from stream_nb.transport.base import TopicSpec
from stream_nb.transport.connect import open_transport
from stream_nb.transport.options import KafkaOptions
from tests.support.programs import wait_for

CLIENTS = ["kafka-python", "confluent"]


class Rig(ExitStack):
    def __init__(self, kind, brokers, folder, group=None, **options):
        super().__init__()
        self.kind, self.brokers, self.state = kind, brokers, folder / "state"
        self.group = group or f"test-{uuid.uuid4().hex[:12]}"
        client = kind if brokers else CLIENTS[0]
        self.options = KafkaOptions(**{"client": client, "session_timeout": 3} | options)
        opened = open_transport(
            [brokers] if brokers else [], self.state, self.options, name=self.group
        )
        self.transport = self.closed_later(opened)
        self._writer = None

    def closed_later(self, thing):
        return self.enter_context(closing(thing))

    def topic(self, role, partitions=1, **config):
        name = f"{self.group}.{role}"
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        assert self.transport.create_topics([TopicSpec(name, partitions, config)]) == [name]
        return name

    @property
    def writer(self):
        self._writer = self._writer or self.closed_later(self.transport.writer())
        return self._writer

    def put(self, topic, values, partition=0):
        return self.writer.write([Outgoing(topic, value, partition=partition) for value in values])

    def join(self, *topics):
        return self.closed_later(self.transport.join(self.group, topics))

    def reader(self, topic, start=0):
        return self.closed_later(self.transport.reader(topic, {0: start}))

    def records(self, topic):
        """All that is committed, once every open transaction has ended."""
        numbers = range(self.transport.describe([topic])[topic].partitions)
        bounds = {number: self.transport.bounds(topic, number) for number in numbers}
        found = []
        with closing(
            self.transport.reader(topic, {n: b.start for n, b in bounds.items()})
        ) as reader:

            def is_read():
                found.extend(reader.poll(1000, 0.05))
                return all(reader.position(n) >= b.written for n, b in bounds.items())

            wait_for(is_read, f"the end of {topic}", interval=0)
        return found

    def values(self, topic):
        return [record.value for record in self.records(topic)]


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]


def next_batch(source, max_records=1000):
    def attempt():
        with suppress(Unavailable):
            return source.poll(max_records, 0.1)

    return wait_for(attempt, "a batch", timeout=40, interval=0)


def copies(batch, topic):
    return [Outgoing(topic, record.value, partition=0) for record in batch]


def relay(member, output, count, max_records=1000):
    """Copy `count` records to the output topic, and return them."""
    records = []
    while len(records) < count:
        batch = next_batch(member, max_records)
        member.commit(copies(batch, output))
        records += batch
    return records
