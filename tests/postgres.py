"""A real PostgreSQL with pgvector, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import missing

NOBODY = 65534


class Postgres:
    def __init__(self, programs):
        self._programs, self._numbers = programs, itertools.count()
        self.folder = Path(tempfile.mkdtemp(prefix="reid-postgres-"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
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
        import psycopg

        server, name = f"postgresql://reid@127.0.0.1:{self.port}", f"test{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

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
