"""Logins of libpq and of Bennu's own commands, by password and over TLS."""

import os
import subprocess

import psycopg
import pytest

import servers


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate for the loopback address, with its key beside it."""
    subject = ["-subj", "/CN=bennu", "-addext", f"subjectAltName=IP:{servers.HOST}"]
    subject += ["-addext", "basicConstraints=CA:FALSE"]
    files = ["-out", "server.crt", "-keyout", "server.key"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    return tmp_path / "server.crt"


@pytest.fixture
def guarded(request, tmp_path, certificate):
    if request.config.getoption("--postgres"):
        pytest.skip("these are Bennu's own flags")
    flags = ["--tls-cert", certificate, "--tls-key", certificate.with_suffix(".key"), "--require-tls"]
    with servers.bennu(tmp_path, *flags, BENNU_PASSWORD="pässword") as database:
        yield database


def test_the_certificate_is_verified_and_bound_to_the_login(guarded, certificate):
    strictest = {"sslmode": "verify-full", "sslrootcert": certificate, "channel_binding": "require"}
    with psycopg.connect(guarded.url(), password="pässword", **strictest) as connection:
        assert connection.execute("SELECT repeat('y', 1000000)").fetchone() == ("y" * 1000000,)


def test_a_wrong_password_is_refused(guarded):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(guarded.url(), password="password", sslmode="require")


def test_an_unencrypted_login_is_refused(guarded):
    with pytest.raises(psycopg.OperationalError, match="only encrypted connections"):
        psycopg.connect(guarded.url(), password="pässword", sslmode="disable")


def test_export_verifies_the_certificate(guarded, certificate, tmp_path):
    def export(url):
        command = [os.environ["BENNU"], "export", "--url", url, "--tls-ca", certificate, "-c", "SELECT 1 AS n", file]
        return guarded.run(*command, BENNU_PASSWORD="pässword")

    file = tmp_path / "out.csv"
    with pytest.raises(AssertionError, match="handshake with localhost failed"):
        export(guarded.url().replace(servers.HOST, "localhost"))
    export(guarded.url())
    assert file.read_text() == "n\n1\n"
