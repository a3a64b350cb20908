"""Mail at a steady rate, and the time from producing each to seeing its prediction."""

import itertools
import struct
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from stream_nb.settings import Settings
from tests.support.programs import wait_for

RATE = 1000
_PATIENCE_SECONDS = 120
_DUE = struct.Struct("d")


class PacedLoad:
    """An outside application's producer and read_committed consumer.

    The key holds the time at which a mail was due, so a stall of the sender counts as well.
    """

    def __init__(self, settings: Settings, mails: Sequence[bytes]) -> None:
        self._topics = settings.topics
        self._mails = itertools.cycle(mails)
        self._common = {"bootstrap.servers": ",".join(settings.brokers), "log_level": 0}

    def p99_ms(self, is_over: Callable[[float], bool], begin: Callable[[], object]) -> float:
        """Over the mails that are due from `begin()` until `is_over(seconds since then)`."""
        seen: list[tuple[float, float]] = []
        sent: list[float] = []
        stop = threading.Event()
        with closing(self._consumer()) as consumer:
            threads = [
                threading.Thread(target=self._send, args=(sent, stop), daemon=True),
                threading.Thread(target=_receive, args=(consumer, sent, seen, stop), daemon=True),
            ]
            for thread in threads:
                thread.start()
            try:
                wait_for(lambda: len(seen) >= RATE, "the clients' run-up", _PATIENCE_SECONDS)
                begin()
                started = time.monotonic()
                while not is_over(time.monotonic() - started):
                    if time.monotonic() - started > _PATIENCE_SECONDS:
                        raise TimeoutError("the worker did not finish under load")
                    time.sleep(0.25)
            finally:
                stop.set()
                for thread in threads:
                    thread.join()
        if len(seen) != len(sent):
            raise RuntimeError(f"{len(sent)} mails gave {len(seen)} predictions")
        return 1000 * float(np.percentile([at - due for due, at in seen if due >= started], 99))

    def _consumer(self) -> Consumer:
        reading = {"group.id": "benchmark", "isolation.level": "read_committed"}
        consumer = Consumer(self._common | reading | {"enable.auto.commit": False})
        places = [
            TopicPartition(self._topics.predictions, n) for n in range(self._topics.partitions)
        ]
        for place in places:
            place.offset = consumer.get_watermark_offsets(place, timeout=30)[1]
        consumer.assign(places)
        return consumer

    def _send(self, sent: list[float], stop: threading.Event) -> None:
        producer = Producer(self._common)
        producer.list_topics(self._topics.unlabelled, timeout=30)
        started = time.monotonic()
        while not stop.wait(0.002):
            while (due := started + len(sent) / RATE) <= time.monotonic():
                sent.append(due)
                # Spread by key, nearly every mail would be a request of its own to the broker.
                partition = len(sent) // 10 % self._topics.partitions
                mail = next(self._mails)
                producer.produce(self._topics.unlabelled, mail, _DUE.pack(due), partition)
            producer.poll(0)
        producer.flush(30)


def _receive(
    consumer: Consumer, sent: list[float], seen: list[tuple[float, float]], stop: threading.Event
) -> None:
    heard_at = time.monotonic()
    while time.monotonic() - heard_at < 30:
        if (message := consumer.poll(0.2)) is not None and not message.error():
            heard_at = time.monotonic()
            seen.append((_DUE.unpack(message.key())[0], heard_at))
        elif stop.is_set() and len(seen) >= len(sent):
            return
