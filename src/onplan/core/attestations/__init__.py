"""Attestations: the signed statement that onplan allowed one call. docs/servers/attestations.md has the format."""
