"""Which headers are read, which are left out, and which structure a mail."""

# Each may also be the start of a longer name, as in X-Rspamd-Score.
VERDICTS = """
    x-stream-nb x-bogosity x-crm114 x-text-classification x-popfile x-pyzor
    x-razor x-dcc x-amavis x-barracuda x-proofpoint x-mimecast x-forefront x-ironport x-ipas
    x-sophos x-pmx x-perlmx x-tm-as x-tmase x-brightmail x-cmae x-cnfs x-ctch x-vade x-vr
    x-klms x-kse x-eset x-avg x-avast x-clamav x-assp x-canit x-bayes x-bayesian
    x-declude x-rbl x-dnsbl x-greylist x-policyd x-quarantine x-uce x-sa x-scl x-filter x-filtered
    x-yahoofilteredbulk x-ui-filterresults x-ui-out-filterresults x-icl-score
    x-ms-exchange-organization x-message-delivery x-apple-action
    x-apple-movetofolder x-suspected x-sieve x-mailfilter
"""
VERDICT_FRAGMENTS = (b"spam", b"scan", b"viru", b"junk", b"phis")
"""A name that has one of these anywhere is a verdict too: X-Spam-Flag, X-Acme-MailScanner."""

TAG_WORDS = (b"spam", b"junk", b"bulk", b"phish", b"virus", b"unsure", b"suspicious", b"external")
"""What filters and gateways write in a subject's tag."""

MAILBOX_STATE = """
    status x-status x-keywords x-label x-uid x-uidl x-imap x-imapbase x-mozilla x-account-key
    x-evolution x-gmail-labels x-gm-labels x-gm-thrid x-gm-msgid x-folder x-kmail x-mutt
    x-gnus x-claws x-sylpheed x-pmflags x-tuid x-offlineimap x-getmail content-length lines
"""

PROTECTED = """
    from sender reply-to to cc subject date message-id in-reply-to references return-path
    content-type content-transfer-encoding mime-version list-id list-unsubscribe precedence
    x-mailer user-agent x-priority authentication-results received-spf dkim-signature received
"""
"""No amount of other headers can push these out."""

LOCATED = (
    "content-type",
    "content-transfer-encoding",
    "content-disposition",
    "content-id",
    "subject",
    "from",
    "to",
    "cc",
    "reply-to",
    "date",
    "message-id",
    "in-reply-to",
)
"""The headers that delivery leaves alone. They give a part its structure and a mail its id."""
