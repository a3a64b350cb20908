"""Records out of a fetched batch.

kafka-python's own decoder costs a quarter of what classifying does, stops for good at a header
name that is not UTF-8, and takes quadratic time over a large record in snappy.
"""

from collections.abc import Callable
from typing import Any

from kafka import codec
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint

from stream_nb.records import Record

_DECOMPRESS: list[Callable[[memoryview], bytes | memoryview]] = [
    memoryview,
    codec.gzip_decode,
    codec.snappy_decode,
    codec.lz4_decode,
    codec.zstd_decode,
]


def unpack(topic: str, partition: int, batch: Any) -> list[Record]:
    if batch.magic < 2:  # written before Kafka 0.11
        return [
            Record(topic, partition, r.offset, r.key, r.value, (), r.timestamp or 0) for r in batch
        ]
    body = memoryview(batch._buffer)[DefaultRecordBatch.HEADER_STRUCT.size :]
    data = memoryview(_DECOMPRESS[batch.compression_type](body))
    base_offset, base_ms = batch.base_offset, batch.first_timestamp
    appended_ms = batch.max_timestamp if batch.timestamp_type else None
    records = []
    at = 0
    for _ in range(batch.records_count):
        while data[at] > 127:  # the length, and then a byte of attributes
            at += 1
        delta_ms, at = decode_varint(data, at + 2)
        delta, at = decode_varint(data, at)
        key, at = _field(data, at)
        value, at = _field(data, at)
        count, at = decode_varint(data, at)
        headers = []
        for _ in range(count):
            name, at = _field(data, at)
            content, at = _field(data, at)
            headers.append(((name or b"").decode(errors="replace"), content))
        timestamp_ms = appended_ms or base_ms + delta_ms
        fields = topic, partition, base_offset + delta, key, value, headers or (), timestamp_ms
        records.append(Record._make(fields))
    return records


def _field(data: memoryview, at: int) -> tuple[bytes | None, int]:
    size, at = decode_varint(data, at)
    return (None, at) if size < 0 else (data[at : at + size].tobytes(), at + size)
