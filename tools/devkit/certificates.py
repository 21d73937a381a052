"""Certificates for servers on loopback."""

import subprocess
from pathlib import Path

from devkit.programs import program


def make_certificate(folder: Path, name: str) -> tuple[Path, Path]:
    """Returns a PEM file with a self-signed certificate for 127.0.0.1 and `name`, and one that also has its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:127.0.0.1,DNS:" + name]
    subprocess.run(
        ["openssl", *request, *names, "-out", str(certificate), "-keyout", str(key)], check=True, capture_output=True
    )
    identity = folder / f"{name}-identity.pem"
    identity.write_text(key.read_text() + certificate.read_text())
    return certificate, identity


def make_trust_store(path: Path, password: str, *certificates: Path, format: str = "PKCS12") -> Path:
    """Makes it as users do, with Java's keytool."""
    for certificate in certificates:
        store = ["-keystore", str(path), "-storetype", format, "-storepass", password]
        entry = ["-alias", certificate.stem, "-file", str(certificate)]
        subprocess.run(
            [program("java", "keytool"), "-importcert", "-noprompt", *store, *entry], check=True, capture_output=True
        )
    return path


def make_key_store(path: Path, password: str, identity: Path) -> Path:
    """A PKCS#12 file with the certificate and the key of a PEM file."""
    export = ["pkcs12", "-export", "-in", str(identity), "-out", str(path), "-passout", f"pass:{password}"]
    subprocess.run(["openssl", *export], check=True, capture_output=True)
    return path
