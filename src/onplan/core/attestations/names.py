"""The names in an attestation's format, and the masking of attestations in text."""

from onplan.core.jsonvalue import Json
from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.masking import MASK
from onplan.core.text.redaction import map_text

META_KEY = "onplan/attestation"
# The type names the format's version, and keeps an intent token from passing as an attestation.
TYPE = "onplan-call-v1+jwt"

# The header begins with `typ`, so every attestation begins with this Base64 of `{"typ":"onplan-call-v1+jwt"`.
_START = "eyJ0eXAiOiJvbnBsYW4tY2FsbC12MStqd3Qi"
_ATTESTATION = LazyRegex(rf"(?a){_START}[\w-]*+(?:\.[\w-]++){{0,2}}")


def without_attestations(value: Json) -> Json:
    return map_text(value, lambda text: _ATTESTATION.sub(MASK, text) if _START in text else text)
