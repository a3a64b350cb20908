"""On a process's PYTHONPATH, makes the mail parser die as native code would."""

import os
import signal

from stream_nb.features import mail

read_mail = mail.read_mail


def read_or_die(raw, *arguments):
    if raw.startswith(b"POISON"):
        os.kill(os.getpid(), signal.SIGKILL)
    return read_mail(raw, *arguments)


mail.read_mail = read_or_die
