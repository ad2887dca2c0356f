"""Attestations: the signed statement that onplan allowed one call. docs/attestations.md has the format."""
