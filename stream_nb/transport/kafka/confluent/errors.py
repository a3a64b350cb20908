"""librdkafka's errors, explained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from stream_nb.errors import ConfigError, TransportError, Unavailable
from stream_nb.transport.kafka import refusals

_AS_BROKER_CODE = {
    KafkaError._AUTO_OFFSET_RESET: refusals.OFFSET_OUT_OF_RANGE,
    KafkaError._LOG_TRUNCATION: refusals.OFFSET_OUT_OF_RANGE,
    KafkaError._TIMED_OUT: refusals.TIMED_OUT,
    KafkaError._FENCED: refusals.PRODUCER_FENCED,
}
_CONNECTION = (KafkaError._TRANSPORT, KafkaError._RESOLVE, KafkaError._SSL, KafkaError._BAD_MSG)


class Trouble:
    """A client's `error_cb`. A call only times out, and the cause is reported here."""

    def __init__(self, brokers: Sequence[str]) -> None:
        self._brokers = brokers
        self.cause: TransportError | None = None

    def __call__(self, error: KafkaError) -> None:
        if self.cause and not isinstance(self.cause, Unavailable):
            return
        doing = f"connect to Kafka at {','.join(self._brokers)}"
        if error.code() == KafkaError._AUTHENTICATION:
            self.cause = refusals.refusal(doing, _sasl_code(error.str()), "SASL broke off")
        elif error.code() in _CONNECTION:
            self.cause = refusals.unreachable(self._brokers, error.str())
        elif error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.cause = self.cause or refusals.unreachable(self._brokers, "disconnected")

    def raise_if_final(self) -> None:
        if self.cause and not isinstance(self.cause, Unavailable):
            raise self.cause


def _sasl_code(text: str) -> int | None:
    if "Unsupported SASL mechanism" in text:
        return refusals.UNSUPPORTED_MECHANISM
    if "not valid in current SASL state" in text:
        return refusals.ILLEGAL_SASL_STATE
    return refusals.SASL_FAILED if "Authentication failed" in text else None


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as wrapped:
        error = wrapped.args[0]
        code = _AS_BROKER_CODE.get(error.code(), error.code())
        raise refusals.refusal(doing, code, error.str()) from None


@contextmanager
def configuring() -> Iterator[None]:
    try:
        yield
    except KafkaException as wrapped:
        raise ConfigError(f"kafka.extra: {wrapped.args[0].str()}") from None
