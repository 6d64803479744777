"""Requests that no browser would send, as bytes."""

from hpack import Encoder
from hyperframe.frame import DataFrame, HeadersFrame, SettingsFrame


def http1(host, line, *headers, body=b""):
    return "\r\n".join([f"{line} HTTP/1.1", f"Host: {host}", *headers, "", ""]).encode() + body


def http2(host, method, path, *headers, body=None):
    fields = [(":method", method), (":authority", host)]
    fields += [(":scheme", "http"), (":path", path)] * (path is not None)
    flags = ["END_HEADERS"] + ["END_STREAM"] * (body is None)
    frames = [
        SettingsFrame(),
        HeadersFrame(1, Encoder().encode([*fields, *headers], huffman=False), flags=flags),
    ]
    frames += [DataFrame(1, body, flags=["END_STREAM"])] if body is not None else []
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"".join(frame.serialize() for frame in frames)


WEBSOCKET = (
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
)


def unparsable(host):
    """Each of these makes Hypercorn raise."""
    return {
        "h2c upgrade": http1(host, "GET /", "Connection: Upgrade", "Upgrade: h2c", "HTTP2-Settings: x"),
        "early bytes": http1(host, "GET /", *WEBSOCKET, body=b"\x81\x80\0\0\0\0"),
        "connect": http2(host, "CONNECT", None),
        "accent": http2(host, "GET", "/é"),
    }


def unread_chunks(host):
    """It is refused with its body unread, which is more than Hypercorn's queue holds."""
    return http1(
        host, "POST /api/posts", "Transfer-Encoding: chunked", body=b"1\r\nx\r\n" * 30 + b"0\r\n\r\n"
    )
