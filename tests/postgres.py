"""A real PostgreSQL with pgvector, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import missing

NOBODY = 65534


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def sql(url, statements):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if cursor.description else None


class Postgres:
    def __init__(self, programs):
        self._programs, self._numbers = programs, itertools.count()
        self.folder = Path(tempfile.mkdtemp(prefix="reid-postgres-"))
        self.port = free_port()
        self._user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._user = {"user": NOBODY, "group": NOBODY}
            os.chown(self.folder, NOBODY, NOBODY)
        self._run("initdb", "--username=reid", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def start(self):
        # Tests crash the server and never the machine, and recovery would sync every test's files.
        settings = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "-o", settings, "-l", self.folder / "log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-m", mode)

    def new_database(self):
        """Return the URL of an empty database."""
        server, name = f"postgresql://reid@127.0.0.1:{self.port}", f"test{next(self._numbers)}"
        sql(f"{server}/postgres", f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def dump(self, url):
        return subprocess.check_output([self._programs / "pg_dump", "--no-owner", "--inserts", url])

    def restore(self, dump):
        """Return the URL of a new database, made from a dump's file."""
        lines = dump.read_text(encoding="utf-8").splitlines()
        sql(url := self.new_database(), "\n".join(one for one in lines if one[:1] != "\\"))
        return url

    @contextmanager
    def pooled(self, url, size):
        """Yield the URL of the same database behind PgBouncer, in transaction mode."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            missing("no pgbouncer on the PATH; .ci/run installs Debian's")
        port, users, config = free_port(), self.folder / "users", self.folder / "pgbouncer.ini"
        users.write_text('"reid" ""\n')
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\n"
            f"pool_mode = transaction\ndefault_pool_size = {size}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, config], stderr=subprocess.PIPE, **self._user) as pooler:
            try:
                assert any(b"process up" in line for line in pooler.stderr)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **self._user
        )


def find_postgres():
    """The folder of PostgreSQL's programs, if it has pgvector. `make test` puts one on the PATH."""
    for folder in map(Path, os.get_exec_path()):
        if (folder / "pg_ctl").exists() and (folder / "../share/extension/vector.control").exists():
            return folder.resolve()
    return None


@pytest.fixture(scope="session")
def postgres():
    programs = find_postgres()
    if programs is None:
        missing("no PostgreSQL with pgvector on the PATH; make test installs one with micromamba")
    server = Postgres(programs)
    yield server
    server.close()
