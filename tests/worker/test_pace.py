import pytest

from stream_nb.worker.pace import BATCH_SECONDS, LIVE_SECONDS, SLOW_SECONDS, Cost, Pace


def live_pace(mails, labels):
    """Mail was answered at time 0. So many mails, or so many labels, fill a batch."""
    pace = Pace(1000)
    pace.mail.seconds, pace.label.seconds = BATCH_SECONDS / mails, BATCH_SECONDS / labels
    pace.note_answers(0)
    return pace


@pytest.mark.parametrize(
    ("waiting", "labels"), [(0, 40), (50, 20), (80, 8), (200, 20), (1000, 100), (10**6, 100)]
)
def test_labels_get_what_live_mail_leaves_and_never_starve(waiting, labels):
    assert live_pace(mails=100, labels=40.1).most_labels(waiting, 1) == labels


def test_a_label_that_is_slower_than_a_batch_is_still_taken():
    assert live_pace(mails=100, labels=0.1).most_labels(20, 1) == 1


def test_labels_fill_batches_once_the_mail_has_stopped():
    assert live_pace(mails=100, labels=40).most_labels(0, LIVE_SECONDS) == 1000


def test_a_cost_follows_a_large_batch_and_hardly_one_record():
    cost = Cost()
    cost.note(10_000, 10.0)
    cost.note(0, 5.0)
    assert cost.seconds == pytest.approx(0.001, rel=0.01)
    cost.note(1, 0.01)
    assert 0.001 < cost.seconds < 0.0015


def test_a_slow_batch_shrinks_the_next_until_batches_are_quick_again():
    pace = Pace(1000)
    pace.note_batch(1000, 4 * SLOW_SECONDS)
    sizes = []
    for _ in range(4):
        sizes.append(pace.most_records)
        pace.note_batch(sizes[-1], 0.01)
    assert sizes == [250, 500, 1000, 1000]
