"""Opaque ids for audit records.

Records are numbered from 1 across all tenants, so the gap between two of a tenant's own numbers is the others' volume.
A person with a tenant gets the number encrypted with AES-SIV (RFC 5297): always the same id for one record, and none
that can be made up.
"""

import re
from contextlib import suppress
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_OPAQUE_ID = re.compile(r"rec_[0-9a-f]{48}")


class RecordIds:
    def __init__(self, key: bytes) -> None:
        self._key = key

    @cached_property
    def _cipher(self) -> AESSIV:
        return AESSIV(self._key)

    def shown_to(self, tenant: str | None, number: int) -> int | str:
        """A record's id for a person of that tenant. One with no tenant sees every record, and gets its number."""
        return f"rec_{self._cipher.encrypt(number.to_bytes(8, signed=True), None).hex()}" if tenant else number

    def number_of(self, text: str) -> int | None:
        """None unless the text is an opaque id that this installation made."""
        if _OPAQUE_ID.fullmatch(text):
            with suppress(InvalidTag):
                return int.from_bytes(self._cipher.decrypt(bytes.fromhex(text.removeprefix("rec_")), None), signed=True)
        return None
