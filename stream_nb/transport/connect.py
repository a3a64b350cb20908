"""Chooses the transport. A client is imported only when it is used."""

from collections.abc import Sequence
from pathlib import Path

from stream_nb.transport.base import Transport
from stream_nb.transport.options import KafkaOptions


def open_transport(
    brokers: Sequence[str], state: Path, kafka: KafkaOptions, *, name: str = "stream-nb"
) -> Transport:
    """Kafka if there are brokers, and else the file in the state folder.

    Nothing is contacted or created until the first call. Writers' transactional ids start with
    `name`: give the group's, so that one prefixed ACL covers writers and members.
    """
    if brokers:
        from stream_nb.transport.kafka.transport import KafkaTransport

        return KafkaTransport(brokers, kafka, name)

    from stream_nb.transport.sqlite.transport import SqliteTransport

    return SqliteTransport(state)
