"""The file in a home that tells commands where its running peer listens."""

FILE = "address"


class Address:
    """A command sends `knock`, and gives `token` only to a server that knows `answer`."""

    def __init__(self, port: int, knock: str, answer: str, token: str) -> None:
        self.port, self.knock, self.answer, self.token = port, knock, answer, token

    @property
    def url(self) -> str:
        """A fragment is never sent to a server, and the page removes it at once."""
        return f"http://127.0.0.1:{self.port}/#token={self.token}"

    def encode(self) -> bytes:
        return f"{self.port} {self.knock} {self.answer} {self.token}\n".encode()

    @classmethod
    def decode(cls, data: bytes) -> "Address":
        """Raises `ValueError` if the file is damaged."""
        port, knock, answer, token = data.decode("ascii").split()
        return cls(int(port), knock, answer, token)
