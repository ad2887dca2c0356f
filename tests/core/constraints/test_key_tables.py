"""Each table that must know a constraint key has it. A failure names the table to add the key to."""

import re
from pathlib import Path

import pytest

from onplan.core.constraints import strict_keys, wide_keys
from onplan.core.constraints.fields import KEYS
from onplan.core.plans import budget, feasibility, phrases, plan_tool
from onplan.core.text import redaction

VALUE_KEYS = set(strict_keys.BUILDERS)
EXACT_KEYS = {"equals", "one_of"}  # These take a value of any type, which may be a secret.
DOCS = (Path(__file__).parents[3] / "docs/agents/plans.md").read_text()
DOCUMENTED = {key for cell in re.findall(r"(?m)^\| (`[^|]*)\|", DOCS) for key in re.findall(r"`(\w+)", cell)}

# Each place, the keys that it has, and the keys that it needs.
TABLES = [
    ("BUILDERS in core/constraints/strict_keys.py", VALUE_KEYS, wide_keys.BUILDERS),
    ("BUILDERS in core/constraints/wide_keys.py", wide_keys.BUILDERS, VALUE_KEYS),
    ("KEY_PRICES in core/plans/budget.py", budget.KEY_PRICES, VALUE_KEYS),
    ("KIND_OF_KEY in core/plans/feasibility.py", feasibility.KIND_OF_KEY, VALUE_KEYS - EXACT_KEYS),
    ("CONSTRAINT_KEYS in core/plans/plan_tool.py", plan_tool.CONSTRAINT_KEYS, KEYS),
    ("NEVER_SECRET in core/text/redaction.py", redaction.NEVER_SECRET, VALUE_KEYS - EXACT_KEYS),
    ("_PHRASES in core/plans/phrases.py", phrases._PHRASES, set(KEYS) - {"each", "fields", "optional"}),
    ("the table of constraints in docs/agents/plans.md", DOCUMENTED, KEYS),
]


@pytest.mark.parametrize(("place", "has", "needs"), TABLES, ids=[place for place, _, _ in TABLES])
def test_every_table_has_every_key(place, has, needs):
    missing = sorted(set(needs) - set(has))
    assert not missing, f"Add {', '.join(missing)} to {place}."
