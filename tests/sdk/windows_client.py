"""A program that does what a Windows user may, and prints what came of it.

Its arguments are a gateway's URL, a key and an attestation, or else `onplan` and a command. On any system but Windows,
it first removes what Windows lacks.
"""

import asyncio
import json
import os
import select
import signal
import socket
import sys
from functools import partial
from importlib import import_module

MODULES = "fcntl grp pty pwd resource syslog termios tty uvloop"
ATTRIBUTES = {
    os: "chown fchmod fchown fork forkpty getegid geteuid getgid getpgid getuid killpg lockf mkfifo pread "
    "register_at_fork sched_getaffinity setsid uname WNOHANG O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK",
    select: "epoll poll",
    signal: "alarm pthread_kill pthread_sigmask setitimer SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1",
    socket: "AF_UNIX",
}
# These choose their code by the platform as they load, and have their own for Windows.
LOADED_FIRST = "aiohttp concurrent.futures.thread ctypes platformdirs rich.console sysconfig typer uuid"


def imitate_windows():
    for name in LOADED_FIRST.split():
        import_module(name)
    socket.socketpair = partial(socket.socketpair, socket.AF_UNIX)  # Windows has its own
    sys.modules.update(dict.fromkeys(MODULES.split()))
    for module, names in ATTRIBUTES.items():
        for name in names.split():
            vars(module).pop(name, None)
    del asyncio.SelectorEventLoop.add_signal_handler
    sys.platform = "win32"


def use_gateway(url, key, attestation):
    import onplan

    def refusal(attempt):
        try:
            attempt()
        except onplan.OnplanError as error:
            return f"{type(error).__name__}: {error}"
        return None

    async def read():
        async with onplan.AsyncClient(url=url, api_key=key) as client:
            session = client.session()
            await session.start_plan([{"tool": "app__read"}])
            return (await session.dispatch("app__read")).is_error

    keys = f"{url}/.well-known/jwks.json"
    claims = onplan.verify_call(attestation, "send", {"to": "ann"}, keys=keys, audience="app")
    for shared in ("_conversations", "_dispatch", "_tasks"):  # all of the adapters but the frameworks
        import_module(f"onplan.integrations.{shared}")
    with onplan.Client(url=url, api_key=key) as client:
        session = client.session()
        session.start_plan([{"tool": "app__send", "args": {"to": "Zoë"}}, {"tool": "bank__get"}])
        return {
            "attested": claims["tool"],
            "planned": [tool["name"] for tool in session.tools("gemini", planned=True)],
            "precheck": session.enforce_local("app__send", {"to": "eve"}).reason,
            "off plan": refusal(lambda: session.dispatch("app__send", {"to": "eve"})).partition(":")[0],
            "sent": json.loads(session.dispatch("app__send", {"to": "Zoë"}).text),
            "via": session.dispatch("bank__get", via=lambda: ["ann"]),
            "async error": asyncio.run(read()),
            "with a config": [
                refusal(onplan.Client),
                refusal(lambda: onplan.AsyncClient({})),
                refusal(lambda: onplan.Client("onplan.yaml", url=url, api_key=key)),
            ],
        }


if __name__ == "__main__":
    if sys.platform != "win32":
        imitate_windows()
    if sys.argv[1] == "onplan":
        del sys.argv[0]
        import_module("onplan.__main__").main()
    else:
        print(json.dumps(use_gateway(*sys.argv[1:])))
