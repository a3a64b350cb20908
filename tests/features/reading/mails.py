"""Build test mails."""

import base64
import quopri

from stream_nb.features.reading import Signal, read_mail

HEAD = b"From: Sales <sales@example.com>\nTo: postmaster@example.test\nSubject: An offer\n"
PITCH = "claim your free prize now"
HAM_WORDS = " ".join(f"agenda{number}" for number in range(500))
_ENCODERS = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


def part(content, kind="text/plain; charset=utf-8", encoding="8bit", extra=""):
    content = content.encode() if isinstance(content, str) else content
    head = f"Content-Type: {kind}\nContent-Transfer-Encoding: {encoding}\n{extra}\n"
    return head.encode() + _ENCODERS.get(encoding, bytes)(content)


def html_part(source, **options):
    return part(source, "text/html; charset=utf-8", **options)


def multipart(subtype, *parts, boundary="b"):
    head = f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n'.encode()
    delimiter = f"\n--{boundary}".encode()
    return (delimiter + b"\n").join([head, *parts]) + delimiter + b"--\n"


def read_html(source):
    return read_mail(HEAD + html_part(source))


def words(view):
    return " ".join(view.text.decode().split())


def signals(view):
    return Signal(view.signals)
