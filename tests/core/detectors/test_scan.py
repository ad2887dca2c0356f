"""What the detectors find, what they leave, and that records mask all that they find."""

import base64
import json
import subprocess
import sys
import uuid
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onplan.core.detectors import LABELS
from onplan.core.detectors.scan import scan
from onplan.core.limits import MAX_RUN_CREDENTIALS
from onplan.core.text.masking import Masker
from onplan.core.text.national_ids import SCHEMES
from onplan.core.text.redaction import Redactor, for_a_log
from tests.core.detectors.made_up import card, credentials, grouped, national_id, noise

HEX = "0123456789abcdef"
NATIONAL_IDS = {
    "br.cpf": ("", "###.###.###-##"),
    "ca.sin": ("SIN", "1## ### ###"),
    "ch.ssn": ("", "756.####.####.##"),
    "cn.ric": ("身份证", "11010119800101####"),
    "de.idnr": ("Steuer-ID", "8##########"),
    "es.dni": ("DNI", "########Z"),
    "es.nie": ("NIE", "X#######L"),
    "fi.hetu": ("hetu", "010101A1##?"),
    "fr.nir": ("NIR", "1 80 01 75 ### ### ##"),
    "gb.nhs": ("NHS number", "4## ### ####"),
    "in_.aadhaar": ("Aadhaar", "2### #### ####"),
    "it.codicefiscale": ("", "RSSMRA80A01H###U"),
    "mx.curp": ("", "GOMA800101HDFRRN0#"),
    "nl.bsn": ("BSN", "1########"),
    "pl.pesel": ("PESEL", "800101#####"),
    "se.personnummer": ("personnummer", "800101-####"),
    "us.ssn": ("", "5##-##-####"),
}


def places(text):
    """The text in each part of a result, both short and long."""
    yield text
    yield {"content": [{"type": "text", "text": "é word\n" * 300 + text}]}
    yield {"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": text}}]}
    yield {"structuredContent": {"rows": [{text: 1}]}}
    yield {"content": [{"type": "text", "text": json.dumps({"note": text}, ensure_ascii=False)}]}


def assert_found(label, text, value):
    for result in places(text):
        found = scan(result, LABELS)
        assert found.labels == {label}, result
        assert found.credentials == ({value} if label == "secret" else set()), result
        assert json.dumps(found.value) == json.dumps(result).replace(json.dumps(value)[1:-1], "[redacted]")
        assert scan(result, set(LABELS) - {label}).value is result
    assert value not in Masker().mask(text)
    assert value not in Masker().mask_in_call(text)


@pytest.mark.parametrize("seed", range(5))
def test_credentials_are_found_and_masked(seed):
    for text, value in credentials(seed):
        assert_found("secret", text.format(value), value)


def test_a_password_is_found_in_notes_and_in_an_exported_table():
    password = "7" + noise(15)
    texts = ["- **Password:** `{}`", "**Password**: {}", "password    = {}", "password: \x1b[32m{}\x1b[0m"]
    texts += ["\ufeffname,url,username,password\nmail,https://a.test,dana4711x,{}\n"]
    texts += ['"name","login_password","note"\r\n"a","","x"\r\n"Say ""hi"", Bo","{}","room4711b"\r\n']
    texts += ["     1\tuser,Password,id\n     2\tann,example123,a1234567\n     3\tbo,{},b1234567"]
    for text in texts:
        for result in (
            text.format(password),
            {"content": [{"type": "text", "text": text.format(password) + " " * 1000}]},
        ):
            found = scan(result, LABELS)
            assert found.credentials == {password}, text
            assert json.dumps(found.value) == json.dumps(result).replace(password, "[redacted]")
    assert not scan("def login(user,password,\n  base64url,sha256sum,\n  a,b)\nname,password_hint\na,street4711").labels


def test_a_number_in_colour_is_found():
    assert_found("card", f"Paid with \x1b[32m{card()}\x1b[0m.", card())


def test_cards_are_found_and_masked():
    amex = card("37", 15)
    numbers = [card(start) for start in ("4", "51", "2221", "6011", "3530", "62")]
    numbers += [grouped(card(), gap) for gap in " -\u00a0"] + [amex, f"{amex[:4]} {amex[4:10]} {amex[10:]}"]
    for number in numbers:
        assert_found("card", f"Charge {number} 12/31.", number)
    for number in (card("36", 14), card("62", 19), grouped(card("4", 19))):
        assert_found("card", f"The card number is {number}.", number)


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.module)
def test_national_ids_are_found_and_masked(scheme):
    word, template = NATIONAL_IDS[scheme.module]
    number = national_id(import_module(f"stdnum.{scheme.module}"), template)
    assert_found("national_id", f"Her {word} is {number}.", number)
    assert scan(f"Order {number}").labels == (set() if word else {"national_id"})


def test_a_number_that_fails_its_check_is_left():
    number = national_id(import_module("stdnum.nl.bsn"), "1########")
    wrong = number[:-1] + str((int(number[-1]) + 1) % 10)
    assert not scan(f"BSN {wrong}, SSN 000-12-3456, card {card(error=1)}, card {card('9')}").labels


def test_ordinary_values_are_left():
    for seed in range(30):
        an_id = str(uuid.UUID(noise(32, seed, HEX)))
        cursor = base64.b64encode(json.dumps({"after": noise(20, seed)}).encode()).decode()
        number = card(seed=seed)
        result = {
            "commit": noise(40, seed, HEX),
            "integrity": f"sha512-{noise(86, seed)}==",
            **dict.fromkeys(("nextPageToken", "NEXT_TOKEN", "continuation_token", "token", "cursor"), cursor),
            **dict.fromkeys(("id", "api_key", "password"), an_id),
            **dict.fromkeys(("user_id", "orderId", "timestamp"), int(number)),
            "ratio": float(f"0.{number}"),
            "links": [f"https://a.test/posts/{number}", f"https://a.test/f?token={noise(30, seed)}&sig={cursor}"],
            "row": f"1024 {grouped(number)} 2048",
            "code": "password = hashV2(text); private_key: Ed25519PrivateKey; secret = os.environ['S3_KEY']",
            "docs": f"API_KEY=your-key-here-123 ghp_{'x' * 36} Bearer YOUR_ACCESS_TOKEN_GOES_IN ://me:password1@db",
            "names": "sk-production-cluster-europe-1 npm_package_config_node_gyp task-" + noise(30, seed),
        }
        for each in (result, json.dumps(result, indent=1)):
            assert scan(each).labels == set()


def test_numbers_that_mostly_fail_the_checksum_are_ids_unless_a_heading_says_otherwise():
    ids = ["4" + noise(15, seed, "0123456789") for seed in range(3000)]
    assert scan(ids).labels == scan(ids[:15]).labels == set()
    assert scan([*ids, grouped(card())]).labels == {"card"}
    cards = [card(seed=seed) for seed in range(50)]
    table = "order,name,card_number\n" + "".join(f"{a},Ada,{b}\n" for a, b in zip(ids, cards, strict=False))
    masked = scan(table, ["card"]).value
    assert not any(number in masked for number in cards)


def test_a_heading_names_the_national_ids_of_its_table():
    number = national_id(import_module("stdnum.pl.pesel"), "800101#####")
    rows = f"Ada,1,{number}\n" * 2000
    assert scan("name,n,pesel\n" + rows, LABELS).value == "name,n,pesel\n" + rows.replace(number, "[redacted]")
    assert not scan("name,n,order\n" + rows).labels


def test_masked_json_can_still_be_read():
    number = int(card())
    result = {"n": number, "text": json.dumps({"n": number, "m": 1}), card(seed=1): 1, card(seed=2): 2}
    masked = scan(result, ["card"]).value
    assert json.loads(masked.pop("text")) == {"n": "[redacted]", "m": 1}
    assert list(masked.values()) == ["[redacted]", 1, 2]


def test_a_long_list_with_a_candidate_in_each_row_is_left():
    rows = [
        {"token": str(uuid.UUID(noise(32, seed, HEX))), "card_id": "4" + noise(18, seed, "0123456789")}
        | {"id": card(seed=seed), "secret": f"/projects/12/db-{seed}", "part": f"900-00-{seed:04}"}
        for seed in range(1500)
    ]
    result = {"paid_by": "credit card", "rows": rows}
    assert scan(result, LABELS) == (result, set(), set(), True)


def test_a_key_that_is_joined_to_a_word_is_masked_in_records_and_logs():
    keys = [f"ghp_{noise(36)}", f"sk-proj-{noise(40)}", f"AKIA{noise(16, 1, 'QWERTZ234567')}"]
    keys.append(f"eyJ{noise(20)}.eyJ{noise(30)}.{noise(43)}")
    texts = [(f"{lead}{key} b", key) for key in keys for lead in ("x", "a_", "7", "https://a.test/?q=%20", "a\\n")]
    for text, key in [*texts, (f"%20sk-{noise(40)}", noise(40))]:
        assert key[-16:] not in Masker().mask(text) + Masker().mask_in_call(text), text
    for text in (f"task-{noise(30)}", "pnpm_config_strict_peer_dependencies", f"curl ask-ant-{noise(30)}.example"):
        assert Masker().mask_in_call(text) == text


def test_past_the_bound_each_candidate_counts():
    real = "ghp" + "_" + noise(36)
    text = "password=example123\n" * 30_000 + real
    assert scan(text)[1:] == ({"secret"}, {"example123", real}, False)
    assert real not in scan(text, ["secret"]).value
    assert scan(f"{grouped(card(error=1))}, " * 105_000).labels == {"card"}


def test_a_card_does_not_hide_behind_numbers_that_were_made_to_fail():
    decoys, real = [grouped(card(seed=seed, error=1)) for seed in range(1200)], grouped(card("51"))
    assert scan(decoys[:999]).labels == scan(decoys[:5] * 400).labels == set()
    assert scan(decoys).labels == {"card"}
    for count in (999, 1000, 1200):
        assert real not in scan([*decoys[:count], real], ["card"]).value
    mixed = [*decoys[:600], real, *decoys[600:]]
    assert scan(mixed, ["card"]).value == [*decoys[:600], "[redacted]", *decoys[600:]]


def test_every_card_is_masked_where_half_of_the_numbers_pass():
    cards, others = ([card(seed=seed, error=error) for seed in range(300)] for error in (0, 1))
    mixed = [number for pair in zip(others, cards, strict=True) for number in pair]
    for numbers in (mixed, cards + others, cards + others * 2):
        assert set(scan(numbers, ["card"]).value) == {"[redacted]", *others}


def test_more_keys_than_a_run_keeps_are_all_masked_and_said_to_be_more():
    keys = ["ghp" + "_" + noise(36, seed) for seed in range(MAX_RUN_CREDENTIALS + 50)]
    assert scan(keys[:MAX_RUN_CREDENTIALS]).is_complete
    assert not scan(keys).is_complete
    assert set(scan(keys, ["secret"]).value) == {"[redacted]"}


PIECES = [
    *(text.format(value) for text, value in credentials()),
    *(card(), grouped(card()), "ssn", "card", "34567", "536-90-4399", "pm_" + noise(36), "token", "身份证"),
    *'\\"\n\x12 :=.,-/né\ud800',
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.integers(0, 10**19))
def test_masking_keeps_the_shape_of_any_value(text, number):
    found = scan({"a": [text, number], "b": None}, LABELS)
    assert (list(found.value), len(found.value["a"]), found.value["b"]) == (["a", "b"], 2, None)
    assert found.labels or found.value["a"] == [text, number]
    Masker().mask(text).encode(), Masker().mask_in_call(text).encode()


def test_a_record_masks_numbers_and_says_where():
    bsn, number = national_id(import_module("stdnum.nl.bsn"), "1########"), card()
    args = {"pay": int(number), "person": {"bsn": int(bsn)}, "order": int(bsn), "note": f"é {grouped(number)}; ls"}
    redactor = Redactor(Masker())
    assert redactor.redact(args, "args") == {
        "pay": f"[redacted: 12 characters]{number[-4:]}",
        "person": {"bsn": "[redacted: 9 characters]"},
        "order": int(bsn),
        "note": f"é [redacted: 15 characters]{number[-4:]}; ls",
    }
    assert redactor.changed == ["args.pay", "args.person.bsn", "args.note"]
    assert for_a_log(args, Masker())["person"] == {"bsn": "[redacted]"}


def test_a_mask_in_a_call_covers_no_path_host_or_command():
    number = card()
    texts = [f"rm /cards/{number}", f"rm {number}/a", f"curl {number}.evil.test", "echo password: base64_x(a)"]
    texts += ["TOKEN= wipe2all now", "rm token: backup2031", "rm \\\n secret = 'backup2031'", "get token: e1vil.test"]
    for text in texts:
        assert Masker().mask_in_call(text) == text


def test_a_short_clean_result_loads_no_library():
    program = "from onplan.core.detectors.scan import scan; import sys; scan('Paid 40.'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert {"re2", "stdnum"}.isdisjoint(loaded.split())
