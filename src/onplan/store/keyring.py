"""The installation's keys, which are kept in `keys.json` in the state folder."""

import hmac
import os
import secrets
from base64 import urlsafe_b64encode
from pathlib import Path

import msgspec
from cryptography.fernet import Fernet, MultiFernet
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from onplan.config.fsync import sync
from onplan.core.errors import StoreError
from onplan.core.log.checkpoint import LogKeys
from onplan.core.plans.tokens import PlanKeys
from onplan.store.record_ids import RecordIds

_VERSION = 1


class _Versioned(msgspec.Struct):
    version: int


class _KeyFile(_Versioned):
    installation: str
    plan_keys: list[bytes]
    log_keys: list[bytes]


class _Loaded(msgspec.Struct, frozen=True):
    stamp: tuple[int, int]
    content: _KeyFile
    plans: PlanKeys
    log: LogKeys
    tickets: MultiFernet
    sign_ins: Fernet
    sightings: bytes
    record_ids: RecordIds


class KeyRing:
    """The current keys. Each use checks whether the file has changed, since another process may have rotated them."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._loaded = _load(file)

    @property
    def origin(self) -> str:
        """The installation's name."""
        return self._loaded.content.installation

    @property
    def plans(self) -> PlanKeys:
        return self._current().plans

    @property
    def log(self) -> LogKeys:
        return self._current().log

    @property
    def tickets(self) -> MultiFernet:
        return self._current().tickets

    @property
    def sign_ins(self) -> Fernet:
        """Derived from the latest key alone, so that a rotation signs everybody out of the console."""
        return self._current().sign_ins

    @property
    def sightings(self) -> bytes:
        """Derived from the first key alone, so that no rotation changes it."""
        return self._loaded.sightings

    @property
    def record_ids(self) -> RecordIds:
        """Derived from the first key alone, so that an id which a tenant has noted down outlasts a rotation."""
        return self._loaded.record_ids

    def rotate(self) -> None:
        """Add a key for tokens and one for the log. Call it inside a write, which keeps other processes out."""
        content = self._current().content
        real = self._file.resolve()  # replicas may link to one file
        draft = real.with_suffix(".next")
        try:
            _save(draft, content.installation, content.plan_keys, content.log_keys)
            draft.replace(real)
            sync(real.parent)  # no record may be sealed with a key that a crash could still lose
        except OSError as error:
            raise StoreError(f"{self._file} cannot be written ({error.strerror}). Check the disk.") from error

    def _current(self) -> _Loaded:
        try:
            if _stamp(self._file) != self._loaded.stamp:
                self._loaded = _load(self._file)
        except OSError as error:
            raise StoreError(f"{self._file} cannot be read ({error.strerror}). Restore it from a backup.") from error
        return self._loaded


def create_keys(file: Path) -> None:
    _save(file, f"onplan/{secrets.token_hex(8)}", [], [])


def owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _save(file: Path, installation: str, plan_keys: list[bytes], log_keys: list[bytes]) -> None:
    """Writes the given keys, and one new key of each kind after them."""
    plan_key, log_key = (Ed25519PrivateKey.generate().private_bytes_raw() for _ in range(2))
    content = _KeyFile(_VERSION, installation, [*plan_keys, plan_key], [*log_keys, log_key])
    with open(file, "wb", opener=owner_only) as stream:
        stream.write(msgspec.json.encode(content))
    sync(file)


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_ino, status.st_size


def _derived(key: bytes, purpose: bytes) -> Fernet:
    return Fernet(urlsafe_b64encode(hmac.digest(key, purpose, "sha256")))


def _load(file: Path) -> _Loaded:
    stamp, text = _stamp(file), file.read_bytes()
    try:
        if msgspec.json.decode(text, type=_Versioned).version > _VERSION:
            raise StoreError(f"{file} was written by a later release. Upgrade onplan.")
        content = msgspec.json.decode(text, type=_KeyFile)
        plan_keys, log_keys = (
            [Ed25519PrivateKey.from_private_bytes(key) for key in keys]
            for keys in (content.plan_keys, content.log_keys)
        )
        return _Loaded(
            stamp,
            content,
            PlanKeys(content.installation, plan_keys),
            LogKeys(content.installation, log_keys),
            MultiFernet([_derived(key, b"onplan ticket v1") for key in reversed(content.plan_keys)]),
            _derived(content.plan_keys[-1], b"onplan sign-in v1"),
            hmac.digest(content.plan_keys[0], b"onplan sightings v1", "sha256"),
            RecordIds(hmac.digest(content.plan_keys[0], b"onplan record ids v1", "sha256")),
        )
    except (ValueError, IndexError):
        raise StoreError(f"{file} is damaged. Restore it from a backup.") from None
