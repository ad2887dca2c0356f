import argparse
import resource
import sys

import uvloop

from benchmarks.replicas import one_call, throughput, waiting
from tests.postgres import Cluster

PARTS = {
    "trips": one_call.count_round_trips,
    "stuck": one_call.beside_a_stuck_run,
    "workers": throughput.at_each_number_of_workers,
    "replicas": throughput.with_a_second_replica,
    "joining": throughput.until_records_join,
    "waiting": waiting.on_holds,
}


async def run(cluster, options):
    print(f"The proxy adds {options.delay:g} ms to each round trip. Under load there are {options.callers} callers.")
    for part in options.part or PARTS:
        await PARTS[part](cluster, options)


parser = argparse.ArgumentParser(prog="make bench-replicas")
parser.add_argument("--part", action="append", choices=PARTS, help="only this; may be repeated")
parser.add_argument("--before", action="store_true", help="beside the commit that BEFORE=... installs")
parser.add_argument("--delay", type=float, default=2, help="milliseconds added to each round trip")
parser.add_argument("--callers", type=int, default=64)
parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
parser.add_argument("--waiting", type=int, default=1000, help="calls that wait on holds")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--seconds", type=float, default=4, help="of one round")
chosen = parser.parse_args()
sys.stdout.reconfigure(line_buffering=True)
most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
uvloop.run(run(Cluster(durable=True), chosen))
