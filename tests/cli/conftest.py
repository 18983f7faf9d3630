import ssl
import subprocess

import pytest

from tests.support.programs import program


@pytest.fixture
def self_signed():
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    making += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *making.split()], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert.pem", "key.pem")
    return tls
