"""What the gateway knows of an MCP client: its requests, its session and its parked calls.

A *legacy* client sends `initialize` and keeps a session. A *modern* one states its revision and capabilities in each
request. All state here is in one process's memory.
"""
