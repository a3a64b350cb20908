"""The least that a client of spamd and of a milter must do. Both block."""

import re
import socket
import struct

_HEADER = re.compile(rb"^([!-9;-~]+)[ \t]*: ?(.*(?:\n[ \t].*)*)", re.MULTILINE)
_BODY_CHUNK = 65_535
_FINAL_REPLIES = (b"a", b"c", b"d", b"r", b"t", b"y")


class SpamdClient:
    """The protocol takes a connection for each mail."""

    def __init__(self, address, command="CHECK", version="1.5", headers=("User: nobody",)):
        self._address = tuple(address)
        self._head = "\r\n".join([f"{command} SPAMC/{version}", *headers]).encode()

    def encode(self, mail):
        return b"%s\r\nContent-length: %d\r\n\r\n%s" % (self._head, len(mail), mail)

    def exchange(self, request):
        """The whole reply. Raises `ConnectionError` with a refusal."""
        with socket.socket() as connection:
            connection.connect(self._address)
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            reply = b"".join(iter(lambda: connection.recv(2**16), b""))
        if reply[9:12] != b" 0 ":
            raise ConnectionError(reply.decode())
        return reply

    def ask(self, mail):
        return self.exchange(self.encode(mail))

    def close(self):
        """Nothing stays open between mails."""


def milter_packet(command, data=b""):
    return struct.pack("!I", len(data) + 1) + command + data


class MilterClient:
    """Offers what Postfix does, so the milter answers only at the end of a mail."""

    def __init__(self, address, offer=(6, 0x1FF, 0x1FFFFF)):
        self.socket = socket.create_connection(tuple(address), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self.socket.makefile("rb")
        self.socket.sendall(milter_packet(b"O", struct.pack("!III", *offer)))
        self.terms = struct.unpack("!III", self.read()[1])

    def read(self):
        """One reply's code and data."""
        if len(length := self._replies.read(4)) < 4:
            raise ConnectionError("the milter closed the connection")
        reply = self._replies.read(int.from_bytes(length))
        return reply[:1], reply[1:]

    def encode(self, mail):
        head, _, body = mail.replace(b"\r\n", b"\n").partition(b"\n\n")
        body = body.replace(b"\n", b"\r\n")
        fields = _HEADER.findall(head.replace(b"\0", b""))
        packets = [milter_packet(b"L", b"%s\0%s\0" % field) for field in fields]
        for start in range(0, len(body), _BODY_CHUNK):
            packets.append(milter_packet(b"B", body[start : start + _BODY_CHUNK]))
        return b"".join([*packets, milter_packet(b"E")])

    def exchange(self, request):
        """The replies, up to the one that decides."""
        self.socket.sendall(request)
        replies = [self.read()]
        while replies[-1][0] not in _FINAL_REPLIES:
            replies.append(self.read())
        return replies

    def ask(self, mail):
        return self.exchange(self.encode(mail))

    def close(self):
        self._replies.close()
        self.socket.close()
