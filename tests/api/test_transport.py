"""Against a scripted server, which answers as proxies and failing servers do."""

import gzip
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from afterword import StoreError
from afterword.transport import Transport

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nHello"
ZIPPED = gzip.compress(b"Hello", mtime=0)  # its bytes are in tests' ids, which each worker must find the same


@contextmanager
def answering(answer, *, each=1, tls=None):
    """It closes a connection after `each` answers. `heard` has each request's first bytes and client's port."""

    class Handler(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) if tls else self.request as peer,
            ):
                for _ in range(each):
                    if data := peer.recv(1_000):
                        server.heard.append((data, self.client_address[1]))
                        peer.sendall(answer)
            server.closed.set()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.closed, server.port = [], threading.Event(), server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def ask(url, body=b"{}"):
    with closing(Transport(url, {})) as transport:
        return transport.request("POST", "/v1/head", body, 60)


@pytest.mark.parametrize(
    "answer",
    [
        OK,
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK,
        b"HTTP/1.0 200 OK\r\n\r\nHello",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nHe\r\n3\r\nllo\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ZIPPED), ZIPPED),
    ],
)
def test_a_body_is_read_however_it_is_framed(answer):
    with answering(answer) as server:
        got = ask(f"http://user:password@127.0.0.1:{server.port}/our memory/")
    assert (got.status, got.body) == (200, b"Hello")
    assert server.heard[0][0].startswith(
        b"POST /our%%20memory/v1/head HTTP/1.1\r\nHost: 127.0.0.1:%d\r" % server.port
    )


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        OK[:-1],
        b"SSH-2.0\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nHe\r\n",
        b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + ZIPPED[:-9],
    ],
)
def test_half_an_answer_is_an_error_and_the_request_is_not_sent_again(answer):
    with answering(answer) as server, pytest.raises(StoreError, match="did not answer"):
        ask(f"http://127.0.0.1:{server.port}")
    assert len(server.heard) == 1


def test_silence_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(StoreError, match="timed out"):
        Transport(f"http://127.0.0.1:{silent.getsockname()[1]}", {}).request("GET", "/", b"", 0.01)


def test_a_refusal_that_cuts_the_body_short_is_still_read():
    with answering(OK.replace(b"200", b"413")) as server:
        assert ask(f"http://127.0.0.1:{server.port}", bytes(30_000_000)).status == 413


@pytest.fixture
def certificate(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "own.pem").write_bytes(made.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    return path, tls


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_connection_is_used_again_until_the_server_closes_it(scheme, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    with (
        answering(OK, each=2, tls=certificate[1] if scheme == "https" else None) as server,
        closing(Transport(f"{scheme}://localhost:{server.port}", {})) as transport,
    ):
        for number in range(3):
            assert number < 2 or server.closed.wait(60)
            assert transport.request("GET", "/", b"", 60).body == b"Hello"
    first, second, third = (port for _, port in server.heard)
    assert first == second != third


def test_nothing_is_sent_to_a_server_whose_certificate_is_unknown_or_anothers(certificate, monkeypatch):
    with answering(OK, tls=certificate[1]) as server:
        with pytest.raises(StoreError, match="certificate"):
            ask(f"https://localhost:{server.port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        with pytest.raises(StoreError, match="certificate"):
            ask(f"https://127.0.0.1:{server.port}")
    assert not server.heard


def test_the_environments_proxy_is_used_unless_the_host_is_exempt(monkeypatch):
    with answering(OK) as proxy, answering(OK) as server:
        url = f"http://127.0.0.1:{server.port}"
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        for exempt in ("", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            assert ask(url).body == b"Hello"
    assert [data.split()[1].decode() for data, _ in proxy.heard + server.heard] == [f"{url}/v1/head", "/v1/head"]
