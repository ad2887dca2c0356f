"""Confines a stdio server's process with sandbox-runtime, which uses bubblewrap on Linux and Seatbelt on macOS.

This package only works out what the engine is told. `runtime` finds what the server needs to start, `registries` what
`npx` and `uvx` need, `protected` what stays out of reach, and `profile` joins them. `launch` starts `launcher.mjs`,
which calls the engine. If any step fails, the server does not start. On Linux the launcher also watches for what the
engine does not see: `new_files.mjs` for new protected files, and `processes.mjs` for connections that skip the proxy.
"""
