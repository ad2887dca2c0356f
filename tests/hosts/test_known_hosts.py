"""A host in `config/known_hosts.py` must also be in each place that has a list of its own."""

from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import onplan
from onplan.cli.hook import hook
from onplan.config.known_hosts import HOSTS, HOSTS_WITH_HOOKS
from onplan.hooks.events import DIALECTS
from tests.hosts.user_folders import FILES, HOOK_FILES

PAGE = (Path(__file__).parents[2] / "docs/hosts/install.md").read_text()
MAIN = Path(onplan.__file__).with_name("__main__.py")

PLACES = {
    "tests/hosts/user_folders.py: FILES": (HOSTS, FILES),
    "docs/hosts/install.md": (HOSTS, [name for name in HOSTS if f"`{name}`" in PAGE]),
    "hooks/events.py: DIALECTS": (HOSTS_WITH_HOOKS, DIALECTS),
    "cli/hook.py: the choices of `host`": (HOSTS_WITH_HOOKS, get_args(get_type_hints(hook)["host"])),
    "__main__.py: the case for `hook`": (HOSTS_WITH_HOOKS, [name for name in HOSTS if f'"{name}"' in MAIN.read_text()]),
    "tests/hosts/user_folders.py: HOOK_FILES": (HOSTS_WITH_HOOKS, HOOK_FILES),
}


@pytest.mark.parametrize("place", PLACES)
def test_every_known_host_is_in_each_place_that_needs_it(place):
    needed, present = map(set, PLACES[place])
    assert not needed - present, f"Add {sorted(needed - present)} to {place}."
    assert not present - needed, f"{place} has {sorted(present - needed)}. Add that to config/known_hosts.py."
