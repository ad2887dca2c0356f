"""Made-up credentials and numbers. They are assembled at run time, so that no file looks like a leak."""

import base64
import random
import string

import regex
from stdnum import luhn

ALNUM = string.ascii_letters + string.digits
KEY_CHARS = ALNUM + "_-+/.:~="


def noise(size, seed=0, alphabet=ALNUM):
    return "".join(random.Random(f"{size} {seed}").choices(alphabet, k=size))


def card(start="4", size=16, seed=0, error=0):
    body = start + noise(size - len(start) - 1, seed, string.digits)
    return body + str((int(luhn.calc_check_digit(body)) + error) % 10)


def grouped(number, gap=" "):
    return gap.join(number[index : index + 4] for index in range(0, len(number), 4))


def national_id(module, template):
    """The first valid number that fits the template, in which `#` is any digit and `?` a digit or a letter."""
    rng, any_of = random.Random(0), {"#": string.digits, "?": string.digits + string.ascii_uppercase}
    while not module.is_valid(number := "".join(rng.choice(any_of.get(each, each)) for each in template)):
        pass
    return number


def key_in_format(pattern, seed=0):
    """A random text that fits a pattern of `FORMATS`, in the case in which the pattern is written."""
    rng, key = random.Random(f"{pattern} {seed}"), ""
    shape = regex.compile("(?" + pattern.removeprefix("(?").removeprefix("i").removesuffix(r"[\w-]*"), regex.V1)
    for _ in range(3000):
        chars = rng.sample(KEY_CHARS, len(KEY_CHARS))
        longer = next((key + char for char in chars if shape.fullmatch(key + char, partial=True)), None)
        if not longer or (len(key) >= 36 and key[-1].isalnum() and rng.random() < 0.1 and shape.fullmatch(key)):
            return key
        key = longer
    raise AssertionError(f"No end to {pattern}")


def credentials(seed=0):
    """Pairs of a text with a gap, and the credential for the gap."""
    pem = "-----{} RSA PRIVATE KEY-----"
    return [
        ("{}", "ghp" + "_" + noise(36, seed)),
        ("next_token={}", "ghp" + "_" + noise(36, seed)),
        ("https://{}:x-oauth-basic@git.test/a", "ghp" + "_" + noise(36, seed)),
        ('"token": "{}"', "github" + "_pat_" + noise(60, seed)),
        ("key:\n{}\n", "sk" + "-ant-api03-" + noise(80, seed)),
        ("use {}.", "sk" + "_live_" + noise(24, seed)),
        ("({})", "xox" + "b-" + noise(11, seed, string.digits) + "-" + noise(24, seed)),
        ("?key={}&q=1", "AI" + "za" + noise(35, seed)),
        ("id\t{}", "AK" + "IA" + noise(16, seed, string.ascii_uppercase + "234567")),
        ("{}", "SG" + f".{noise(22, seed)}.{noise(43, seed)}"),
        ("token={}", f"eyJ{noise(30, seed)}.eyJ{noise(50, seed)}.{noise(43, seed)}"),
        ("NOTION_API_KEY={}", "secret" + "_" + noise(43, seed)),
        ("The key is {}.", "secret" + "_" + noise(43, seed)),
        ("Use _{}_ for now", "ghp" + "_" + noise(36, seed)),
        ("INFO \x1b[1;32m{}\x1b[0m", "ghp" + "_" + noise(36, seed)),
        ("?next=%2Fsync%3Fk%3D{}", f"eyJ{noise(30, seed)}.eyJ{noise(50, seed)}.{noise(43, seed)}"),
        ("Authorization: Bearer {}", noise(40, seed)),
        ("Authorization: Basic {}", base64.b64encode(f"ada:{noise(14, seed)}".encode()).decode()),
        ("postgres://app:{}@db.internal/shop", noise(11, seed) + "7"),
        ("DB_PASSWORD={}\n", "Winter" + str(2031 + seed)),
        ("db:\n  password: {}\n", "4" + noise(15, seed)),
        ('API_KEY = "{}"', "5" + noise(31, seed, "0123456789abcdef")),
        ("aws_secret_access_key = {}\n", noise(19, seed) + "7/" + noise(19, seed + 1)),
        ('{{"access_token": "{}"}}', "9" + noise(40, seed)),
        (f"{pem.format('BEGIN')}\n{{}}\n{pem.format('END')}", noise(64, seed)),
        (f"  1\t{pem.format('BEGIN')}\n  2\t{{}}\n  3\t{pem.format('END')}", noise(64, seed)),
    ]
