"""Throwaway certificates, users and listeners for a secured broker."""

import subprocess

PASSWORD = "correct horse 1"
ADMIN = "admin"
"""May do anything. So may the holder of the client certificate, and the plain listeners."""
RESTRICTED = "restricted"
"""May do only what ACLs allow."""

LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
SCRAM = ["SCRAM-SHA-256", "SCRAM-SHA-512"]


def make_certificates(folder):
    """NAME.pem and NAME.key for ca, other-ca, broker and client, and client-locked.key."""

    def openssl(*arguments):
        subprocess.run(["openssl", *arguments], cwd=folder, check=True, capture_output=True)

    def issue(name, *extra):
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"
        files = f"-keyout {name}.key -out {name}.pem -subj /CN={name}"
        openssl("req", "-x509", *key.split(), *files.split(), *extra)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("ca", "-addext", "keyUsage=keyCertSign")
    issue("other-ca", "-addext", "keyUsage=keyCertSign")
    issue("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("client", *signed)
    locked = ["-aes256", "-passout", f"pass:{PASSWORD}", "-out", "client-locked.key"]
    openssl("pkey", "-in", "client.key", *locked)
    parts = [(folder / f"broker.{suffix}").read_text() for suffix in ("key", "pem")]
    (folder / "keystore.pem").write_text("".join(parts))


def broker_settings(folder):
    modules = "org.apache.kafka.common.security"
    users = " ".join(f'user_{user}="{PASSWORD}"' for user in (ADMIN, RESTRICTED))
    logins = {"PLAIN": f"{modules}.plain.PlainLoginModule required {users};"}
    logins |= dict.fromkeys(SCRAM, f"{modules}.scram.ScramLoginModule required;")
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(logins),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:ANONYMOUS;User:CN=client;User:{ADMIN}",
    } | {
        f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
        for listener in ("sasl", "sasltls")
        for mechanism, login in logins.items()
    }


def format_arguments():
    return [f"--add-scram={mechanism}=[name={ADMIN},password={PASSWORD}]" for mechanism in SCRAM]
