"""Markdown tables, as the docs have them."""

import statistics


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def median_and_worst(seconds):
    return f"{1000 * statistics.median(seconds):,.0f}", f"{1000 * max(seconds):,.0f}"


def program(before):
    return "Before" if before else "onplan"
