"""A PgBouncer of the tests' own, on loopback and in transaction mode."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

PROGRAM = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


class PgBouncer:
    """`url` leads through it to the database at `target`, over at most `connections` connections.

    PgBouncer refuses a URL's `options`, so a `search_path` in them is set as each of its own connections opens.
    """

    def __init__(self, target, connections=4):
        server, self._folder = urlsplit(target), Path(tempfile.mkdtemp(prefix="onplan-pgbouncer-"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://{server.username}:{server.password}@127.0.0.1:{self.port}/pooled"
        schema = parse_qs(server.query).get("options", [""])[0].partition("search_path=")[2] or "public"
        (self._folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\npooled = host=127.0.0.1 port={server.port} dbname={server.path[1:]} "
            f"connect_query='SET search_path = {schema}'\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\nmax_client_conn = 500\n"
            "server_round_robin = 1\n"  # so that whatever relies on a session fails at once
            "auth_type = plain\nauth_file = users\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root
        if user:
            shutil.chown(self._folder, user)
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen([PROGRAM, "pgbouncer.ini"], cwd=self._folder, user=user, stderr=log)
        while "process up" not in (said := (self._folder / "log").read_text()):
            assert self._process.poll() is None, said
            time.sleep(0.01)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)
