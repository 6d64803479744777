"""py-libp2p's Noise handshake, for Ed25519 identities alone."""

from libp2p.security.noise.patterns import PatternXX
from libp2p.security.noise.pb.noise_pb2 import NoiseHandshakePayload
from noise.connection import NoiseConnection

_ED25519_PREFIX = bytes.fromhex("08011220")
_KEY_BYTES = 32


class Handshake(PatternXX):
    """Any other key is refused unparsed: py-libp2p would spend seconds on the primes of a large RSA key."""

    def create_noise_state(self, prologue: bytes | None = None) -> NoiseConnection:
        state = super().create_noise_state(prologue)
        read_message = state.read_message

        def read_checked(data: bytes) -> bytes:
            payload = bytes(read_message(data))
            key = NoiseHandshakePayload.FromString(payload).identity_key
            if key and key[:-_KEY_BYTES] != _ED25519_PREFIX:
                raise ValueError("not an Ed25519 key")
            return payload

        state.read_message = read_checked
        return state
