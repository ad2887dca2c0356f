"""JSON-RPC ids that do not show how many requests came before.

Tenants share a connection, and a server may repeat a request's id or progress token in what it answers. Random ids
would not do: MCP forbids using an id twice in a session, and some servers keep one in 32 bits.
"""

import secrets
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count

_HALF_BITS = 15
_HALF = (1 << _HALF_BITS) - 1
_ROUNDS = 6


def shuffled_ids() -> Iterator[int]:
    """Each number from 2**30 up to 2**31 once, in a secret order, then the next 2**30 numbers in another, and so on.

    The order is a Feistel network over a counter, whose rounds use keyed BLAKE2.
    """
    for base in count(1 << 2 * _HALF_BITS, 1 << 2 * _HALF_BITS):
        rounds = [blake2b(key=secrets.token_bytes(16), digest_size=2) for _ in range(_ROUNDS)]
        for place in range(1 << 2 * _HALF_BITS):
            left, right = place >> _HALF_BITS, place & _HALF
            for keyed in rounds:
                mixed = keyed.copy()
                mixed.update(right.to_bytes(2))
                left, right = right, left ^ int.from_bytes(mixed.digest()) & _HALF
            yield base | left << _HALF_BITS | right
