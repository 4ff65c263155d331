"""The servers that the clients talk to, each on a loopback port and in a scratch folder of its own."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Database:
    """Where to connect, and the means to run command-line clients there."""

    port: int
    user: str
    name: str

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://{self.user}@{HOST}:{self.port}/{self.name}"

    def run(self, *command: str | Path, stdin: str = "", **variables: str) -> str:
        """Runs a program that finds its server in libpq's variables, and gives its output. It must succeed."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        where = {"PGHOST": HOST, "PGPORT": str(self.port), "PGUSER": self.user, "PGDATABASE": self.name}
        environment = inherited | where | {"LC_ALL": "C.UTF-8", "TZ": "UTC"} | variables
        done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def psql(self, script: str, *flags: str) -> str:
        return self.run("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", *flags, stdin=script)

    def rows(self, script: str) -> list[str]:
        """The rows that a script prints, with `|` between their values."""
        return self.psql(script, "--no-align", "--tuples-only").splitlines()

    def new_database(self) -> "Database":
        """An empty database in the same server."""
        name = f"test_{uuid.uuid4().hex}"
        self.psql(f"CREATE DATABASE {name}")
        return replace(self, name=name)


@contextmanager
def bennu(folder: Path, *flags: str | Path, **variables: str) -> Iterator[Database]:
    """A new Bennu, which must stop cleanly at the end and must not have panicked."""
    log = folder / "bennu.log"
    command = [os.environ["BENNU"], "serve", "--data", folder / "data", "--listen", f"{HOST}:0", *flags]
    environment = {name: value for name, value in os.environ.items() if name != "BENNU_PASSWORD"} | variables
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            assert server.stdout
            port = re.search(r"-p (\d+)", server.stdout.readline())
            assert port, f"the server did not start:\n{log.read_text()}"
            yield Database(int(port[1]), "bennu", "bennu")
        finally:
            server.terminate()
    assert server.returncode == 0 and "panicked" not in log.read_text(), log.read_text()


@contextmanager
def postgres() -> Iterator[Database]:
    """A new PostgreSQL cluster that sorts text as Bennu does. It refuses to run as root."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    owner = "postgres" if os.geteuid() == 0 else None
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder:

        def call(tool: str, *arguments: str) -> None:
            command = [str(tools / tool), f"--pgdata={folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        if owner:
            shutil.chown(folder, owner)
        call("initdb", "--username=bennu", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = f"-h {HOST} -p {port} -k '' -c timezone=UTC -c fsync=off"
        call("pg_ctl", "start", f"--log={folder}/log", f"--options={settings}")
        try:
            yield Database(port, "bennu", "postgres")
        finally:
            call("pg_ctl", "stop", "--mode=immediate")
