"""Takes out of a message what its receiver must not see: secrets, invisible characters and unwanted keys."""

import re
from itertools import islice

import msgspec

from onplan.config import Config
from onplan.core.attestations.names import without_attestations
from onplan.core.detectors import SECRET
from onplan.core.detectors.scan import scan
from onplan.core.given import NOTHING, Given
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.limits import MAX_RUN_CREDENTIALS
from onplan.core.structs import replace
from onplan.core.text.redaction import map_text
from onplan.core.values import credential_ends
from onplan.protocol.messages import object_at

_HIDDEN = (
    r"(?x) \x1b\[[0-?]*+[ -/]*+[@-~] | \x1b[\]PX^_][^\x07\x1b]*+(?:\x07|\x1b\\)?"  # terminal escapes
    r"| [\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f] | \r(?!\n)"
    r"| [\u00ad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164\ufeff\uffa0]"
    r"| [\U000e0000-\U000e01ef]"
    # Emoji and some scripts need a joiner or a variation selector, but no run of them, and none in ASCII text.
    r"| (?<![^\x00-\x7f])[\u200c\u200d]++ | (?<=[A-Za-z\s])[\ufe00-\ufe0f]++ | [\u200c\u200d\ufe00-\ufe0f]{3,}"
)


class Screen(msgspec.Struct, frozen=True):
    """What is done to all that comes from one server or group of local tools."""

    config: Config | None
    """None in a program that has no config, and so knows no secrets."""
    redact: tuple[str, ...] = ()
    is_hosts: bool = False
    """A host runs the tool, and may ignore a replacement. So its run counts as given what was masked too."""
    is_attested: bool = False
    """The server is sent attestations, and may echo one."""

    @classmethod
    def of(cls, config: Config, source: str | None) -> "Screen":
        server = config.servers.get(source or "")
        settings = server or config.tool_groups.get(source or "")
        return cls(config, settings.redact if settings else (), is_attested=bool(server and server.attest))

    def redacting(self, kinds: tuple[str, ...]) -> "Screen":
        return replace(self, redact=tuple(dict.fromkeys((*self.redact, *kinds)))) if kinds else self

    def apply(self, value: Json, *, is_quick: bool = False) -> tuple[Json, Given]:
        """The value with its masks, and what the detectors find in the rest of it."""
        # A host writes back the files that it reads, so nothing in them is masked unless the config asks for that.
        if self.config and (SECRET in self.redact or not self.is_hosts):
            value = cleaned(value, self.config)
        if self.is_attested:
            value = without_attestations(value)
        found = scan(value, self.redact, is_quick=is_quick)
        labels = sorted(found.labels if self.is_hosts else found.labels.difference(self.redact))
        if SECRET not in labels:
            return found.value, Given(dict.fromkeys(labels)) if labels else NOTHING
        kept = islice(found.credentials, MAX_RUN_CREDENTIALS)
        digests = tuple(set(filter(None, map(credential_ends.digest_of, kept))))
        has_more = not found.is_complete or len(found.credentials) > MAX_RUN_CREDENTIALS
        return found.value, Given(dict.fromkeys(labels), digests, has_more)

    def masked(self, value: Json) -> Json:
        """For what belongs to no run."""
        if self.redact or self.is_attested or not self.config:
            return self.apply(value, is_quick=True)[0]
        return cleaned(value, self.config)


def cleaned(value: Json, config: Config) -> Json:
    """Masks secrets in a server's output in every mode, since a program too passes that output on to its model."""
    if config.settings.strip_invisible:
        value = map_text(value, lambda text: re.sub(_HIDDEN, "", text))
    if config.masker.knows_secrets:
        value = map_text(value, config.masker.mask_configured)
    return value


def without(message: JsonObject, section: str, key: str) -> JsonObject:
    """A copy of the message without `message[section][key]`. A section that ends up empty is left out."""
    kept = {name: value for name, value in object_at(message, section).items() if name != key}
    rest = {name: value for name, value in message.items() if name != section}
    return {**rest, section: kept} if kept else rest
