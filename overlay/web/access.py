"""Who may use the local API, and under which names it answers.

There is no cookie: browsers share cookies between all the ports of a host, so every other local server would
get it. A token travels in the `Authorization` header, which no other site can make a browser send.
"""

import secrets
from collections.abc import Callable, Iterable

from overlay.web.address import Address

OWNER = "owner"


class Access:
    """All secrets last for one run, so one that leaks to a later holder of the port opens nothing."""

    def __init__(self, port: int) -> None:
        self.address = Address(port, *(secrets.token_urlsafe(32) for _ in range(3)))
        self.open_paths = {"/api/knock"}
        # A feature may add origins, such as a proxy's, and name the holders of tokens of its own.
        self.more_origins: Callable[[], Iterable[str]] = tuple
        self.more_callers: Callable[[str], str | None] = lambda token: None

    def origins(self) -> list[str]:
        port = self.address.port
        return [f"http://127.0.0.1:{port}", f"http://localhost:{port}", *self.more_origins()]

    def caller(self, authorization: str) -> str | None:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            return None
        return OWNER if same_secret(token, self.address.token) else self.more_callers(token)


def same_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
