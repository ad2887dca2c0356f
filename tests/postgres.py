"""A PostgreSQL server of the tests' own, on loopback."""

import atexit
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psycopg

PASSWORD = "pg-secret-password"


def programs():
    on_path = shutil.which("initdb")
    return Path(on_path).parent if on_path else max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


class Cluster:
    def __init__(self, *, durable=False):
        self._folder = Path(tempfile.mkdtemp(prefix="onplan-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._schemas = itertools.count()
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://onplan:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "-U", "onplan", "--pwfile=password", "-A", "password", "-E", "UTF8", "--locale=C", "-N")
        settings = f"listen_addresses='127.0.0.1'\nport={self.port}\nunix_socket_directories=''\nfsync={durable}\n"
        (self._folder / "data/postgresql.auto.conf").write_text(f"{settings}max_connections=300\n")
        atexit.register(self.remove)
        self.start()

    def new_url(self):
        """Of an empty schema."""
        name = f"s{next(self._schemas)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", "log")

    def crash(self):
        with suppress(subprocess.CalledProcessError):  # it may have crashed by itself
            self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def signal(self, number):
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def fill_disk(self):
        """Until it is restarted, the system refuses its every write to a file."""
        for pid in self.processes():
            command = ["prlimit", "--pid", str(pid), "--fsize=0"]
            subprocess.run(command, user=self._user, group=self._group, check=False, capture_output=True)

    def remove(self):
        if self._folder.exists():
            self.crash()
            shutil.rmtree(self._folder)

    def processes(self):
        main = (self._folder / "data/postmaster.pid").read_text().split()[0]
        return [int(main), *map(int, subprocess.check_output(["pgrep", "-P", main]).split())]

    @property
    def _group(self):
        return self._user and pwd.getpwnam(self._user).pw_gid

    def _run(self, program, *words):
        command = [programs() / program, "-D", "data", *words]
        subprocess.run(command, cwd=self._folder, user=self._user, group=self._group, check=True, capture_output=True)


@cache
def shared_cluster():
    return Cluster()
