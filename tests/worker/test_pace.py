from stream_nb.worker.pace import LIVE_SECONDS, SIP_SECONDS, SLOW_SECONDS, Pace


def live_pace(sip):
    """Mail was answered at time 0, and this many labels fit a sip."""
    pace = Pace(1000)
    pace.note_labels(10**6, 10**6 * SIP_SECONDS / (sip + 0.5))
    pace.note_answers(0)
    return pace


def test_labels_go_in_sips_beside_live_mail():
    assert live_pace(sip=50).portion(0, 1) == (50, True)
    assert live_pace(sip=50).portion(20, 1) == (70, True)
    assert live_pace(sip=5).portion(2, 1) == (7, True)


def test_a_label_that_is_slower_than_a_sip_is_still_taken():
    assert live_pace(sip=0).portion(0, 1) == (1, True)


def test_mail_that_has_gathered_gets_every_other_batch_to_itself():
    pace = live_pace(sip=50)
    assert pace.portion(200, 1) == (1000, False)
    assert pace.portion(200, 1) == (400, True)


def test_batches_are_full_without_live_mail():
    assert live_pace(sip=50).portion(0, LIVE_SECONDS) == (1000, True)


def test_a_backlog_of_mail_does_not_starve_the_labels():
    pace = live_pace(sip=50)
    assert [pace.portion(10**6, 1) for _ in range(2)] == [(1000, False), (1000, True)]


def test_a_slow_batch_shrinks_the_next_until_batches_are_quick_again():
    pace = Pace(1000)
    pace.note_batch(1000, 4 * SLOW_SECONDS)
    sizes = []
    for _ in range(4):
        sizes.append(pace.portion(0, 1).records)
        pace.note_batch(sizes[-1], 0.01)
    assert sizes == [250, 500, 1000, 1000]
