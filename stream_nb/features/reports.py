"""The mails that a report carries."""

from fast_mail_parser import parse_email_tree, walk

from stream_nb.errors import BadRecord, Reason


def attached_mails(raw: bytes) -> list[bytes]:
    parts = walk(parse_email_tree(raw, mode="lazy"))
    if mails := [part.content for part in parts if part.is_message and part.content]:
        return mails
    raise BadRecord(Reason.EMPTY_REPORT, "the report has no attached mail")
