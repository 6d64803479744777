"""An HTTPS proxy on loopback, with a certificate of its own."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import ip_address

import trio
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _tls(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test proxy")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(secret + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


async def _pipe(source, sink, scope):
    with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
        async for data in source:
            await sink.send_all(data)
    scope.cancel()


async def _forward(port, client):
    with suppress(OSError):
        async with await trio.open_tcp_stream("127.0.0.1", port) as peer, trio.open_nursery() as pipes:
            pipes.start_soon(_pipe, client, peer, pipes.cancel_scope)
            pipes.start_soon(_pipe, peer, client, pipes.cancel_scope)


def start_proxy(site, served, folder):
    """Returns the proxy's origin. It lasts as long as the site."""
    forward, tls = partial(_forward, int(served.origin.rpartition(":")[2])), _tls(folder / "proxy.pem")
    serve = partial(trio.serve_ssl_over_tcp, forward, 0, tls, host="127.0.0.1", https_compatible=True)
    (listener,) = site.do(site._nursery.start, serve)
    return f"https://127.0.0.1:{listener.transport_listener.socket.getsockname()[1]}"
