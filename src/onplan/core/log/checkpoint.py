"""The audit log's keys. Anyone can verify a signed checkpoint (C2SP), and only the key's holder a record's seal."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import count, repeat

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

_ED25519 = b"\x01"
_SIGNATURE_PREFIX = "\N{EM DASH} "
_SEAL_BYTES = 16


class Checkpoint(msgspec.Struct, frozen=True):
    size: int
    root: bytes


class LogKeys:
    """Signs checkpoints and seals records with the last of its keys, and verifies with all of them."""

    def __init__(self, origin: str, keys: Sequence[Ed25519PrivateKey]) -> None:
        self.origin = origin
        self.generation = len(keys)
        """It grows by one at each rotation."""
        self._keys = keys
        derived = (hmac.digest(key.private_bytes_raw(), b"onplan seal v1", "sha256") for key in keys)
        self._seal_keys = [HMAC(key, SHA256()) for key in derived]

    def seal(self, position: int, data: bytes) -> bytes:
        """A MAC that ties `data` to its position in the log, so that a check can name the record that changed."""
        return _seal(self._seal_keys[-1], position, data)

    def seals(self, first: int, leaves: Sequence[bytes]) -> Iterator[bytes]:
        """The seals of consecutive records, of which the first is at position `first`."""
        return map(_seal, repeat(self._seal_keys[-1]), count(first), leaves)

    def is_sealed(self, position: int, data: bytes, seal: bytes) -> bool:
        return any(hmac.compare_digest(_seal(key, position, data), seal) for key in reversed(self._seal_keys))

    def verifier_keys(self) -> list[str]:
        """The public keys in the form that signed-note tools take, the one that signs first."""
        return [
            f"{self.origin}+{self._key_id(key).hex()}+{b64encode(_public(key)).decode()}" for key in self._keys[::-1]
        ]

    def sign(self, checkpoint: Checkpoint) -> str:
        text = f"{self.origin}\n{checkpoint.size}\n{b64encode(checkpoint.root).decode()}\n"
        key = self._keys[-1]
        signature = b64encode(self._key_id(key) + key.sign(text.encode())).decode()
        return f"{text}\n{_SIGNATURE_PREFIX}{self.origin} {signature}\n"

    def verify(self, note: str) -> Checkpoint:
        """Raises ValueError unless one of this log's keys signed the note. Other signatures are ignored."""
        body, _, signatures = note.strip().partition("\n\n")
        lines = body.split("\n")
        if len(lines) < 3 or not signatures.startswith(_SIGNATURE_PREFIX):
            raise ValueError("it is not a signed checkpoint")
        if lines[0] != self.origin:
            raise ValueError(f"it is of the log {lines[0][:100]!r}, and this log is {self.origin!r}")
        ours = f"{_SIGNATURE_PREFIX}{self.origin} "
        candidates = [line.removeprefix(ours) for line in signatures.split("\n") if line.startswith(ours)]
        if not any(self._signed(f"{body}\n", candidate) for candidate in candidates):
            raise ValueError("its signature does not verify with this log's key")
        return Checkpoint(int(lines[1]), b64decode(lines[2]))

    def _signed(self, text: str, encoded: str) -> bool:
        try:
            signature = b64decode(encoded, validate=True)
            key = next(key for key in self._keys if self._key_id(key) == signature[:4])
            key.public_key().verify(signature[4:], text.encode())
        except (ValueError, StopIteration, InvalidSignature):
            return False
        return True

    def _key_id(self, key: Ed25519PrivateKey) -> bytes:
        return sha256(f"{self.origin}\n".encode() + _public(key)).digest()[:4]


def _public(key: Ed25519PrivateKey) -> bytes:
    return _ED25519 + key.public_key().public_bytes_raw()


def _seal(key: HMAC, position: int, data: bytes) -> bytes:
    mac = key.copy()
    mac.update(position.to_bytes(8, signed=True) + data)
    return mac.finalize()[:_SEAL_BYTES]
