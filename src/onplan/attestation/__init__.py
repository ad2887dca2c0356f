"""What an MCP server uses to run only the calls that onplan allowed: `verify_call`, and middleware around it.

It needs no config and no database, and loads nothing of the gateway or the SDK.
"""

from onplan.attestation.middleware import RequireAttestation
from onplan.attestation.seen import SeenStore
from onplan.attestation.verifying import verify_call

__all__ = ["RequireAttestation", "SeenStore", "verify_call"]
