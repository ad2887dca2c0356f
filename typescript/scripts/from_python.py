"""Prints, as JSON, all that the npm package takes from the Python one. `generate.mjs` turns it into source."""

import json
from typing import get_args

from onplan.config import inherited_variables, secret_values
from onplan.core import errors, limits
from onplan.core.attestations import names
from onplan.core.formats import ToolFormat
from onplan.core.formats.tools import plan_tool_for
from onplan.core.holds import MAX_NOTE_CHARS
from onplan.core.plans.tokens import TOKEN_TYPE
from onplan.core.text import masking
from onplan.core.version import __version__
from onplan.protocol.api import LONGEST_TTL
from onplan.server.web import openapi

LIMITS = (
    "ATTESTATION_SKEW_SECONDS",
    "ATTESTED_ROUND_SECONDS",
    "MAX_ATTESTATION_CHARS",
    "MAX_ARGUMENT_BYTES",
    "MAX_CONFIG_BYTES",
    "MAX_DEPTH",
    "MAX_INPUT_ROUNDS",
    "MAX_INTEGER_DIGITS",
    "MAX_MESSAGE_BYTES",
    "MAX_NAME_CHARS",
    "MAX_PLAN_BYTES",
    "MAX_REQUEST_BYTES",
    "MAX_TOKEN_CHARS",
    "MAX_CLOCK_SKEW_SECONDS",
)

constants = {
    "VERSION": __version__,
    "TOKEN_TYPE": TOKEN_TYPE,
    "ATTESTATION_TYPE": names.TYPE,
    "ATTESTATION_KEY": names.META_KEY,
    "LONGEST_TTL": LONGEST_TTL,
    "MAX_NOTE_CHARS": MAX_NOTE_CHARS,
    **{name: getattr(limits, name) for name in LIMITS},
    "TOOL_FORMATS": get_args(ToolFormat),
    "MASK": masking.MASK,
    "SECRET_NAME_PATTERN": masking.SECRET_NAME_PATTERN,
    "PLAIN_HEADER_PATTERN": secret_values.PLAIN_HEADER_PATTERN,
    "INHERITED_VARIABLES": sorted(inherited_variables.AS_THEY_ARE),
    "INHERITED_ADDRESSES": inherited_variables.ADDRESSES,
    "UNRECORDED": errors.UNRECORDED,
}
plan_tools = {
    name: {"plain": plan_tool_for(name), "strict": plan_tool_for(name, strict=True)} for name in get_args(ToolFormat)
}
print(json.dumps({"openapi": openapi.description(), "constants": constants, "planTools": plan_tools}))
