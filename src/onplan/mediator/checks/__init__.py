"""Asks the operator's own scanners about a call or a result. docs/policy/checks.md has the request and the reply.

A check can block, hold, label or replace text, and never allow. One that fails in any way blocks. No lock is held while
it runs, and nothing here is loaded for a call that no check covers.
"""
