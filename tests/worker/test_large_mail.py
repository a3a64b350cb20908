import base64
import json
import random

from stream_nb.records import MAX_MESSAGE_BYTES, Outgoing
from tests.support.programs import wait_for
from tests.worker.feeding import SMALL, metric

HEAD = (
    b'Subject: slides\nContent-Type: multipart/mixed; boundary="b"\n\n--b\n\nsee the slides\n'
    b"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
)


def test_the_largest_mail_is_classified_and_learned_and_a_larger_one_refused(make_site):
    site = make_site(SMALL)
    topics = site.topics
    lines = base64.encodebytes(random.Random(0).randbytes(57_000))
    largest = (HEAD + lines * 700)[:MAX_MESSAGE_BYTES]
    assert len(largest) == MAX_MESSAGE_BYTES
    wrapped = json.dumps({"mail_base64": base64.b64encode(largest).decode(), "label": "ham"})
    with site.worker() as worker:
        (position,) = site.write([Outgoing(topics.unlabelled, largest)])
        site.write([Outgoing(topics.unlabelled, largest + b"\n")])
        site.write([Outgoing(topics.labelled, wrapped.encode(), partition=0)])
        by_ref = json.dumps({"ref": position._asdict(), "label": "spam"})
        site.write([Outgoing(topics.labelled, by_ref.encode(), partition=0)])
        wait_for(lambda: metric(worker, "labels_total", outcome="relabelled"), "both labels")
        assert site.wait_for_json(topics.predictions, 1)[0]["offset"] == position.offset
        assert site.wait_for_json(topics.dead_letters, 1)[0]["reason"] == "too_large"
