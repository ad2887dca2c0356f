"""Sets onplan up in hosts such as Claude Code: the work behind `init`, `install`, `uninstall` and `status`.

`init` finds the hosts' servers (`host_servers`) and writes them into a config (`config_proposal`, `config_additions`).
`install` replaces them in one host with the gateway and hooks, and keeps a receipt for `uninstall`. An edit keeps the
layout and comments of the file. A server that the host has turned off stays off, and a host's rule that restricts a
tool is copied, or else the install is refused.

To add a host:

1. Add its row to `config/known_hosts.py`. For a host with a plain `mcpServers` file, no other code is needed.
2. If its entries have keys of their own, translate them in `config/host_files.py`.
3. If its settings can turn a server off or restrict a tool, read them in `disabled_servers.py` and `tool_rules.py`.
4. If it has hooks, add its events to `hooks/events.py`, its tools to `hooks/tools.py`, and its name to `cli/hook.py`
   and `__main__.py`. `own_entries.py` writes the hook's entry. If it has a sandbox, add it to `sandboxes.py`.
5. Add it to docs/hosts/install.md and tests/hosts/user_folders.py. tests/hosts/test_known_hosts.py names what is
   missing.
"""
