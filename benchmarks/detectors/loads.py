"""Texts that are made to cost the detectors as much as possible. Each function gives one piece, to be repeated."""

import random
import string
from collections.abc import Callable

from stdnum import luhn

from onplan.core.text.service_key_formats import FORMATS


def _digits(rng: random.Random, count: int) -> str:
    return "".join(rng.choices(string.digits, k=count))


def _letters(rng: random.Random, count: int) -> str:
    return "".join(rng.choices(string.ascii_letters + string.digits, k=count))


def _card(rng: random.Random, error: int = 0) -> str:
    start = "4" + _digits(rng, 14)
    number = start + str((int(luhn.calc_check_digit(start)) + error) % 10)
    return " ".join(number[index : index + 4] for index in range(0, 16, 4))


_STARTS = ["ssn ", "card ", "sk-", "eyJ", "token=", "://", "Bearer ", "-----BEGIN ", "SG.", "nif ", "a", ".", " ", "4"]
HOSTILE: dict[str, Callable[[random.Random], str]] = {
    "digits": lambda rng: _digits(rng, 100),
    "digits and spaces": lambda rng: _digits(rng, rng.randint(1, 5)) + rng.choice(" -"),
    "a coloured log": lambda rng: f"\x1b[3{rng.randint(1, 6)}mINFO\x1b[0m line {_digits(rng, 4)} of the job\n",
    "16-digit ids": lambda rng: f"4{_digits(rng, 15)}, ",
    "cards that fail the checksum": lambda rng: _card(rng, error=1) + ", ",
    "cards named as ids": lambda rng: f"id={_card(rng)}, ",
    "cards": lambda rng: _card(rng) + ", ",
    "half are cards": lambda rng: f"{_card(rng, error=1)},{_card(rng)},".replace(" ", ""),
    "national ids that fail": lambda rng: f"pesel 9999{_digits(rng, 7)}, ",
    "placeholders": lambda rng: f"password={_letters(rng, 12)}example\n",
    "values that are no keys": lambda rng: f"secret={_letters(rng, 11)}7\n",
    "keys": lambda rng: f"ghp_{_letters(rng, 36)}\n",
    "starts of services' keys": lambda rng: f"{rng.choice(rng.choice(FORMATS)[1])}{_letters(rng, rng.randint(8, 19))} ",
    "one endless key": lambda rng: "sk-" + _letters(rng, 20),
    "keys in an endless value": lambda rng: "token=eyJaaaaaaaa-AKIA" + "EXAMPLEA" * 2 + "-",
    "long placeholders": lambda rng: f"secret=example{_letters(rng, 3000)}\n",
    "short keys": lambda rng: "".join(rng.choices(["sk-", "hf_", "AKIA", "eyJ", "a", "A", "-"], k=6)) + " ",
    "words of ids": lambda rng: rng.choice(["ssn ", "nif ", "cpf ", "SIN ", "bsn ", "card ", "a ", "1", "12 ", "4123"]),
    "starts of everything": lambda rng: rng.choice(_STARTS),
    "all near misses": lambda rng: "".join(
        HOSTILE[name](rng) for name in ("cards that fail the checksum", "national ids that fail", "placeholders")
    ),
}


def text_of(name: str, size: int) -> str:
    rng, pieces, length = random.Random(0), [], 0
    while length < size:
        pieces.append(HOSTILE[name](rng))
        length += len(pieces[-1])
    return "".join(pieces)[:size]
