import argparse
import logging
import sys
import tempfile
from pathlib import Path

import uvloop

from benchmarks.speed import chart, gateways, hooks, neighbours, scaling, small
from benchmarks.speed.contenders import ONPLAN, ONPLAN_BEFORE

PARTS = ("stdio", "others", "small", "hooks", "scale", "large", "plans", "neighbours")
COLUMNS = {
    "cpu_us": ("CPU µs", ",.0f"),
    "per_second": ("Calls a second", ",.0f"),
    "busy_p99_ms": ("p99 ms", ".1f"),
    "p50_ms": ("p50 ms, alone", ".2f"),
    "p99_ms": ("p99 ms, alone", ".2f"),
    "memory_mb": ("MB", ".0f"),
    "start_s": ("Start s", ".2f"),
}


def row(*cells):
    print(f"| {' | '.join(cells)} |")


async def side_by_side(folder, era, transport, options):
    figures = await gateways.compare(folder, era, transport, options)
    for name, found in figures.items():
        cells = (format(found[key], form) if found[key] else "" for key, (_, form) in COLUMNS.items())
        row(f"{transport}, {era}", name, *cells)
    return figures


async def beside_another_tenant(folder, options):
    print()
    row("Another tenant sends", "Its calls", "Usual ms", "Mean, times that", "p50, times that", "p99 ms", "Worst ms")
    print("|---" * 7 + "|")
    async for name, reasons, usual, during in neighbours.beside_another_tenant(folder, options):
        ratios = (f"{during[key] / usual[key]:.1f}" for key in ("mean", "p50"))
        row(name, reasons, f"{usual['mean']:.1f}", *ratios, f"{during['p99']:.0f}", f"{during['worst']:.0f}")


def each_hook(folder, options):
    programs = [ONPLAN, ONPLAN_BEFORE] if options.before else [ONPLAN]
    figures = hooks.measure(folder, programs, options.rounds)
    [empty] = figures.pop(hooks.EMPTY_PYTHON)
    headings = ["Hook", "CPU ms", f"Over {hooks.EMPTY_PYTHON}", *["Before, ms", "Over that"] * options.before]
    print()
    row(*headings)
    print("|---" * len(headings) + "|")
    for name, (ours, *before) in figures.items():
        beside = (cell for each in before for cell in (f"{each:.0f}", f"{ours / each:.2f}"))
        row(name, f"{ours:.0f}", f"{ours / empty:.1f}", *beside)


async def run(folder, options):
    parts, ratios = options.part or PARTS, {}
    print(f"A commit to this disk takes {small.commit_ms(folder):.2f} ms.\n")
    row("Upstream", "Gateway", *(heading for heading, _ in COLUMNS.values()))
    print("|---" * (len(COLUMNS) + 2) + "|")
    pairings = [("legacy", "stdio")] * ("stdio" in parts)
    for era, transport in pairings + [("modern", "stdio"), ("legacy", "HTTP"), ("modern", "HTTP")] * (
        "others" in parts
    ):
        figures = await side_by_side(folder, era, transport, options)
        for name in figures.keys() & {"mcp-proxy", "FastMCP"}:
            ratios[f"CPU of {name} over onplan's ({transport}, {era})"] = (
                figures[name]["cpu_us"] / figures["onplan"]["cpu_us"]
            )
        for key in ("cpu_us", "start_s") if options.before else ():
            ratio = figures["onplan"][key] / figures["onplan before"][key]
            ratios[f"{COLUMNS[key][0]}, over that before ({transport}, {era})"] = ratio
        if "mcp-proxy" in figures:
            for key in ("p50_ms", "memory_mb", "start_s"):
                ratios[f"{COLUMNS[key][0]}, over mcp-proxy's"] = figures["onplan"][key] / figures["mcp-proxy"][key]
            options.chart.write_text(chart.draw(figures))
    if "small" in parts:
        ours, theirs = small.enforce_local(folder)
        ratios[f"enforce_local, {ours:.1f} µs, over an Ed25519 verification, {theirs:.0f} µs"] = ours / theirs
    if "hooks" in parts:
        each_hook(folder, options)
    if "scale" in parts:
        cpu = await scaling.at_scale(folder, options)
        ratios |= {
            f"CPU with {name}, {each:.0f} µs, over the small case": each / cpu["small"] for name, each in cpu.items()
        }
    if "large" in parts:
        one, ten = (await scaling.large_results(folder, options)).values()
        for key in ("cpu_us", "p50_ms", "more_mb"):
            ratios[f"{key} of a 10 MB result, {ten[key]:,.1f}, over 1 MB, {one[key]:,.1f}"] = ten[key] / one[key]
    if "plans" in parts:
        one, many = await neighbours.with_many_plans(folder, options)
        ratios[f"CPU with {neighbours.PLANS:,} plans, {many:.0f} µs, over one plan, {one:.0f} µs"] = many / one
    if "neighbours" in parts:
        await beside_another_tenant(folder, options)
    print()
    for what, ratio in ratios.items():
        print(f"{ratio:6.2f}  {what}")


parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("--part", action="append", choices=PARTS, help="only this; may be repeated")
parser.add_argument("--before", action="store_true", help="beside the commit that `make bench BEFORE=...` installs")
parser.add_argument("--rounds", type=int, default=15)
parser.add_argument("--seconds", type=float, default=0.8, help="of one round")
parser.add_argument("--records", type=int, default=1_000_000)
parser.add_argument("--chart", type=Path, default=Path("docs/measurements/speed.svg"))
logging.getLogger("onplan").setLevel(logging.ERROR)  # a third of the 1,000 rules name no tool, on purpose
sys.stdout.reconfigure(line_buffering=True)
# In the clone, since /tmp may be in memory, where a sync costs nothing.
with tempfile.TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:
    uvloop.run(run(Path(scratch), parser.parse_args()))
