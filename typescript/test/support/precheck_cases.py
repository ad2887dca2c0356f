"""Declares seeded plans under a config, and prints seeded calls with what Python's `enforce_local` says of each."""

import json
import random
import sys

import onplan

PLANS, CALLS = 60, 80
BIG = 2**64
SCALARS = [0, 1, 7, 7.0, 7.5, -3, BIG, BIG + 1, float(BIG), True, False, None, "", "a", "😀😀", "7", "yes", "/srv/a"]
TOOLS = ["app__typed", "app__with.dot", "bank__pay"]
NAMES = ["count", "flag", "text", "list", "map", "__proto__", "constructor"]
chance = random.Random(19)


def value(depth=2):
    kind = chance.randrange(6) if depth else 2
    if kind == 0:
        return [value(depth - 1) for _ in range(chance.randrange(3))]
    return {name: value(depth - 1) for name in names()} if kind == 1 else chance.choice(SCALARS)


def names():
    return chance.sample(NAMES, chance.randrange(3))


def constraint(depth=2):
    """A constraint, and a value that is likely to fit it."""
    exact, bound = value(), chance.choice([0, 7, 7.5, BIG])
    choices = [
        ({"equals": exact}, exact),
        ({"one_of": [value(), exact]}, exact),
        ({"min": bound}, bound),
        ({"max": bound, "optional": True}, bound),
        ({"total": 10}, 7),
        ({"max_length": 2}, "😀😀"),
        ({"under": "/srv"}, "/srv/a"),
        ({"glob": "a*"}, "a"),
        ({"any": True}, exact),
    ]
    if depth:
        (inner, fitting), (specs, fields) = constraint(depth - 1), arguments(depth - 1)
        choices += [({"each": inner}, [fitting, fitting]), ({"fields": specs}, fields)]
    return chance.choice(choices)


def arguments(depth=2):
    pairs = {name: constraint(depth) for name in names()}
    return {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}


def varied(part):
    """The same, another value, or a spelling that a schema may convert."""
    kind = chance.randrange(10)
    if kind == 0:
        return value()
    if kind == 1:
        return int(part) if isinstance(part, bool) else json.dumps(part)
    if isinstance(part, dict):
        return {name: varied(item) for name, item in part.items() if chance.randrange(12)}
    return list(map(varied, part)) if isinstance(part, list) else part


def case(client):
    session, fitting = client.session(), []
    while len(fitting) < 3:
        tool, (specs, args) = chance.choice(TOOLS), arguments()
        step = {"tool": tool, "args": specs if chance.randrange(20) else "any"}
        try:
            token = session.start_plan([*(each for each, _ in fitting), step])
        except onplan.InvalidPlan:  # no call could fit it
            continue
        fitting.append((step, args))
    calls = []
    for _ in range(CALLS):
        step, args = chance.choice(fitting)
        tool = step["tool"] if chance.randrange(8) else chance.choice([*TOOLS, *shown])
        args = varied(args)
        calls.append({"tool": tool, "args": args, "allowed": session.enforce_local(tool, args).allowed})
    return {"token": token.jwt, "calls": calls}


with onplan.Client(sys.argv[1]) as opened:
    shown = [tool["name"] for tool in opened.tools()]
    print(json.dumps([case(opened) for _ in range(PLANS)]))
