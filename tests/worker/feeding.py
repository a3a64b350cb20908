"""Steps that the worker's tests share."""

from stream_nb.envelope import Envelope
from stream_nb.worker.client import Client
from stream_nb.worker.streams import input_records
from tests.support.mails import labelled_mails
from tests.support.programs import wait_for

SMALL = {"model.options.bits": 16}


def labels(count, first=0, **fields):
    return [Envelope(mail, label=label, **fields) for mail, label in labelled_mails(count, first)]


def send(site, envelopes):
    return site.write(input_records(site.topics, envelopes))


def learn(site, envelopes, flags=None):
    with Client(site.settings_with(flags or {})) as client:
        return client.learn(envelopes)


def wait_until_learned(worker, count):
    def total():
        return sum(worker.describe_model()["classes"].values())

    wait_for(lambda: total() == count, f"{count} messages learned")


def metric(worker, name, **labels):
    return worker.metrics.registry.get_sample_value(f"stream_nb_{name}", labels)
