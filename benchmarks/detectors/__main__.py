"""python -m benchmarks.detectors [--part development|held-out|keys|speed] [--show]"""

import argparse
import json
import time
from collections import Counter, defaultdict

from kingfisher_sdk import Rules, Scanner

from benchmarks.detectors import corpus, loads
from onplan.core.detectors import LABELS, secrets
from onplan.core.detectors.scan import scan
from onplan.core.text import cards, national_ids
from onplan.core.text.search import Search
from onplan.core.text.service_key_formats import FORMATS
from tests.core.detectors.made_up import key_in_format

MEGABYTE = 1_000_000
SIZES = (10_000, 100_000, MEGABYTE, 10 * MEGABYTE)
FINDERS = dict(zip(LABELS, (secrets.find, cards.find, national_ids.find), strict=True))


def result_of(text: str) -> dict:
    return {"content": [{"type": "text", "text": text}]}


def count_alarms(part: str, *, show: bool) -> None:
    """Each file is one tool's result. An alarm is a file that gets a label."""
    totals: dict[str, Counter] = defaultdict(Counter)
    for file in corpus.files(part):
        started = time.process_time()
        labels = scan(result_of(file.text)).labels
        seconds = time.process_time() - started
        totals[file.kind].update({"files": 1, "bytes": len(file.text.encode()), "seconds": seconds})
        totals[file.kind].update(labels)
        for label in sorted(labels) if show else ():
            search = Search(json.dumps(file.text, ensure_ascii=False).encode())
            spans = list(FINDERS[label](search))
            print(f"{label}, {file.kind}: {file.name}, {len(spans)} found{', past the bound' * search.is_spent}")
            for start, end in spans[:2]:
                print("   ", search.data[max(start - 40, 0) : min(end + 10, start + 60)].decode(errors="replace"))
    print(f"\n| {part} | MB | Files | {' | '.join(LABELS)} | ms/MB |\n|{'---|' * 7}")
    for kind, total in sorted(totals.items()):
        size, alarms = total["bytes"] / MEGABYTE, " | ".join(str(total[label]) for label in LABELS)
        print(f"| {kind} | {size:.1f} | {total['files']:,} | {alarms} | {total['seconds'] * 1000 / size:.1f} |")


def count_keys() -> None:
    """Twenty made-up keys in each format, each alone in a sentence."""
    scanner = Scanner(Rules(cache=False))
    texts = [f"Use {key_in_format(pattern, seed)} here." for _, _, pattern in FORMATS for seed in range(20)]
    found = sum(bool(scan(result_of(text)).labels) for text in texts)
    reported = sum(any(each.visible for each in scanner.scan(text)) for text in texts)
    print(f"\nOf {len(texts):,} keys in {len(FORMATS)} formats, onplan finds {found:,} and Kingfisher {reported:,}.")
    print(f"Kingfisher has {sum(rule['visible'] for rule in scanner.rules.metadata())} rules that report a find.")


def milliseconds(value: object, redact: tuple[str, ...] = (), repeats: int = 1) -> float:
    """The median CPU of five tries."""
    tries = []
    for _ in range(5):
        started = time.process_time()
        for _ in range(repeats):
            scan(value, redact)
        tries.append((time.process_time() - started) * 1000 / repeats)
    return sorted(tries)[2]


def measure_speed() -> None:
    print(f"\n| ms of CPU | {' | '.join(f'{size // 1000:,} kB' for size in SIZES)} | 1,000 kB, masked |\n|{'---|' * 6}")
    prose = "".join(file.text for file in corpus.files("development") if file.kind == "prose").encode()
    for name in ("prose", *loads.HOSTILE):
        text = prose.decode("ascii", "ignore") * 10 if name == "prose" else loads.text_of(name, SIZES[-1])
        costs = [milliseconds(result_of(text[:size])) for size in SIZES]
        costs.append(milliseconds(result_of(text[:MEGABYTE]), LABELS))
        print(f"| {name} | {' | '.join(f'{cost:.1f}' for cost in costs)} |", flush=True)
    rows = {"rows": [{"id": index, "name": f"Item {index}", "price": index / 7} for index in range(17_500)]}
    print(f"\n{len(json.dumps(rows)) // 1000:,} kB of structured content: {milliseconds(rows):.1f} ms")
    print(f"A result of one short sentence: {milliseconds(result_of('Paid 40 to Ada.'), repeats=2000) * 1000:.1f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=[*corpus.PARTS, "keys", "speed"], help="run only this part")
    parser.add_argument("--show", action="store_true", help="print each alarm, to judge it")
    options = parser.parse_args()
    scan("token=a1234567b 4111111111111112 ssn 000-00-0000" + " " * 1000)  # loads the libraries
    for part in corpus.PARTS:
        if options.part in (None, part):
            count_alarms(part, show=options.show)
    if options.part in (None, "keys"):
        count_keys()
    if options.part in (None, "speed"):
        measure_speed()


main()
