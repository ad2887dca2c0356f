"""Keys in the formats that the build takes from the Kingfisher secret scanner."""

import base64
import json
import random
import string

import pytest
from kingfisher_sdk import Rules, Scanner

from onplan.core.detectors.scan import scan
from onplan.core.text.masking import Masker
from onplan.core.text.service_key_formats import FORMATS
from tests.core.detectors.made_up import key_in_format, noise
from tests.core.detectors.test_scan import HEX, assert_found

NOTION = "ntn" + "_" + noise(11, 0, string.digits) + noise(35)
KEYS = {
    "Notion": NOTION,
    "Groq": "gsk" + "_" + noise(52),
    "Atlassian": "ATA" + "TT3xFfGF0" + noise(171) + "=" + noise(8, 0, "0123456789ABCDEF"),
    "Airtable": f"pat{noise(14)}.{noise(64, 0, HEX)}",
    "Brave": "BSA" + noise(28),
    "Supabase": "sb_" + "secret_" + noise(31),
    "Buildkite, the longer of two": "bkua" + "_" + noise(53, 0, string.ascii_lowercase + string.digits),
    "Sentry": "sntrys" + f"_eyJpYXQiO{noise(30)}InJlZ2lvbl91cmwi{noise(40)}==_{noise(43)}",
    "Vault": "hvs" + "." + noise(95),
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_a_key_is_found_and_masked_wherever_it_stands(key):
    texts = ["{}", "use {} now", "Use {}.", "a\n{}\nb", "({})", "<td>{}</td>", "a,{},b", "?k={}&q=1", "a%20{}"]
    for text in (*texts, "Use _{}_ now", "INFO \x1b[32m{}\x1b[0m"):
        assert_found("secret", text.format(key), key)


def test_onplan_finds_what_the_scanner_finds():
    scanner = Scanner(Rules(cache=False))
    keys = [key_in_format(pattern, seed) for _, _, pattern in FORMATS for seed in range(2)]
    reported = [key for key in keys if "_test" not in key.lower() and any(each.visible for each in scanner.scan(key))]
    missed = [key for key in reported if not scan(key).labels or key in Masker().mask(key)]
    assert len(reported) > 300
    assert len(missed) < len(reported) / 50, missed


def test_a_mask_covers_the_key_and_nothing_beside_it():
    for _, _, pattern in FORMATS:
        text = f'run "{key_in_format(pattern)}" now'
        for masked in (scan(text, ["secret"]).value, Masker().mask(text), Masker().mask_in_call(text)):
            assert (masked[:5], masked[-5:]) == ('run "', '" now')


def test_names_ids_and_encoded_files_are_left():
    chance = random.Random(0)
    image = bytes(chance.choices([0, 0, 0, 0, 1, 16, 255, *range(0, 256, 37)], k=1_000_000))
    texts = [
        "polar_at_the_south_of_the_map pina_colada_recipe_2031_summer tss_createThreadsafeFunctionCall",
        f"re_{noise(24)} phc_{noise(43)} sk_test_{noise(24)} gsk_{'x' * 52} NETLIFY_COMMIT={noise(40, 0, HEX)}",
        f"{NOTION}7 x{NOTION} {NOTION[:-1]}",
        base64.encodebytes(image).decode(),
        base64.b64encode(chance.randbytes(1_000_000)).decode(),
    ]
    assert [text[:80] for text in texts if scan(text).labels] == []
    assert Masker().mask_in_call(texts[0]) == texts[0]


def test_a_mask_in_a_call_covers_no_host_or_function():
    host = "SG" + f".{noise(55)}.example"
    for text in (f"curl {NOTION}.evil.test", f"curl {NOTION}-a.evil.test", f"ssh {host}", f"{NOTION}(data)"):
        assert Masker().mask_in_call(text) == text


@pytest.mark.parametrize("rows", [10, 49, 50, 30_000])
def test_words_that_only_start_as_keys_neither_raise_an_alarm_nor_hide_one(rows):
    text = json.dumps([{"ext_reference_number": f"patient_reference_{row}"} for row in range(rows)])
    assert scan(text, is_quick=True)[1:] == (set(), set(), True)
    assert scan(f"{text} pattern={NOTION} {KEYS['Airtable']}").credentials == {NOTION, KEYS["Airtable"]}


def test_past_the_bound_each_start_of_a_key_counts():
    text = "".join(f"{start}ordinary_words " for _, starts, _ in FORMATS for start in starts) * 150 + NOTION
    assert not scan(text).is_complete
    assert NOTION not in scan(text, ["secret"]).value
