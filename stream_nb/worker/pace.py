"""How much the next batch may hold. Live mail waits for all that shares its batch."""

from typing import NamedTuple

SLOW_SECONDS = 1.0
SIP_SECONDS = 0.010
"""What labels may add to a batch while live mail flows: about as long as its commit takes."""
LIVE_SECONDS = 5.0
_FIRST_LABEL_SECONDS = 0.0003
_LABELS_REMEMBERED = 100


class Portion(NamedTuple):
    records: int
    has_labels: bool


class Pace:
    """The member splits a batch evenly between the topics, unless one has less than its half."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = self._most_records = batch_size
        self._label_seconds = _FIRST_LABEL_SECONDS
        self._had_labels = False
        self._live_until = 0.0

    def portion(self, waiting_mails: int, now: float) -> Portion:
        if now >= self._live_until:
            return Portion(self._most_records, True)
        sip = max(1, int(SIP_SECONDS / self._label_seconds))
        if waiting_mails > sip and self._had_labels:
            self._had_labels = False
            return Portion(self._most_records, False)
        return Portion(min(waiting_mails + max(waiting_mails, sip), self._most_records), True)

    def note_labels(self, count: int, seconds: float) -> None:
        self._had_labels = count > 0
        if count:
            weight = count / (count + _LABELS_REMEMBERED)
            self._label_seconds += weight * (seconds / count - self._label_seconds)

    def note_batch(self, records: int, seconds: float) -> None:
        """Slow records, such as refs to fetch, must not hold a batch past the group's patience."""
        if seconds > SLOW_SECONDS:
            self._most_records = max(1, int(records * SLOW_SECONDS / seconds))
        else:
            self._most_records = min(2 * self._most_records, self._batch_size)

    def note_answers(self, now: float) -> None:
        self._live_until = now + LIVE_SECONDS
