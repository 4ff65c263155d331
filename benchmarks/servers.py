"""Bennu and PostgreSQL as servers on loopback, each in a scratch folder, driven by the same clients."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import psycopg

Rows = list[tuple[Any, ...]]


def postgres_tool(name: str) -> Path:
    """Debian's newest, unless PG_BIN names another folder."""
    return Path(os.environ.get("PG_BIN") or max(Path("/usr/lib/postgresql").glob("*/bin"))) / name


class Server(ABC):
    role: str
    stop_signal: signal.Signals

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix=f"benchmark-{self.role}-"))
        self.data = self.root / "data"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgres://{self.role}@127.0.0.1:{self.port}/{self.role}"

    @abstractmethod
    def launch(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def stored_bytes(self, table: str) -> int: ...

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.root)

    def start(self) -> None:
        self.process = self.launch()
        while True:
            try:
                self.connection = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
                return
            except psycopg.OperationalError:
                if self.process.poll() is not None:
                    raise
                time.sleep(0.02)

    def stop(self) -> None:
        self.connection.close()
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def run(self, sql: str) -> Rows:
        cursor = self.connection.execute(sql.encode())
        return cursor.fetchall() if cursor.description else []

    def psql(self, *arguments: str) -> None:
        command = [postgres_tool("psql"), self.url, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", *arguments]
        subprocess.run(list(map(str, command)), check=True)

    def copy_in(self, table: str, file: Path, options: str = "FORMAT csv") -> None:
        self.psql("--command", f"\\copy {table} FROM '{file}' WITH ({options})")

    def pgbench(self, *arguments: str, script: str | None = None) -> str:
        command = [str(postgres_tool("pgbench")), *arguments, *(["--file=-"] if script else []), self.url]
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False, cwd=self.root)
        if done.returncode:
            raise RuntimeError(f"pgbench failed on {self.role}: {done.stderr}")
        return done.stdout

    def rate(self, script: str | None, clients: int, seconds: int, *more: str, mode: str = "prepared") -> float:
        """Transactions a second, of the script or else of pgbench's own."""
        flags = ["--no-vacuum", f"--client={clients}", f"--time={seconds}", f"--protocol={mode}", *more]
        return float(re.findall(r"tps = ([\d.]+)", self.pgbench(*flags, script=script))[0])


class Bennu(Server):
    role = "bennu"
    stop_signal = signal.SIGTERM

    def launch(self) -> subprocess.Popen[bytes]:
        flags = ["--data", str(self.data), "--listen", f"127.0.0.1:{self.port}", "--memory", "2GB"]
        with (self.root / "log").open("ab") as log:
            return subprocess.Popen([os.environ["BENNU"], "serve", *flags], stdout=log, stderr=log)

    def stored_bytes(self, table: str = "") -> int:
        """The whole folder, as `du` counts it."""
        return sum(file.stat().st_blocks * 512 for file in self.data.rglob("*") if file.is_file())

    def settle(self) -> None:
        """Flushes, and waits until the server has stopped writing."""
        self.run("CHECKPOINT")
        written = -1
        while (now := self.process_figure("io", "wchar")) - written > 4096:
            written = now
            time.sleep(2)

    def process_figure(self, file: str, name: str) -> int:
        return int(re.findall(rf"^{name}:\s*(\d+)", Path(f"/proc/{self.process.pid}/{file}").read_text(), re.M)[0])


class Postgres(Server):
    role = "postgres"
    stop_signal = signal.SIGINT
    SETTINGS = (
        "listen_addresses=127.0.0.1",
        "unix_socket_directories=",
        "timezone=UTC",
        "shared_buffers=2GB",
        "work_mem=256MB",
        "max_wal_size=8GB",
        "random_page_cost=1.1",
    )

    def launch(self) -> subprocess.Popen[bytes]:
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        if not self.data.exists():
            if user:
                shutil.chown(self.root, user)
            initdb = [
                postgres_tool("initdb"),
                "-D",
                self.data,
                "-U",
                self.role,
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--locale=C",
            ]
            subprocess.run(list(map(str, initdb)), check=True, capture_output=True, user=user, cwd=self.root)
        command = [str(postgres_tool("postgres")), "-D", str(self.data), "-p", str(self.port)]
        with (self.root / "log").open("ab") as log:
            settings = [f"--{setting}" for setting in self.SETTINGS]
            return subprocess.Popen([*command, *settings], stdout=log, stderr=log, user=user, cwd=self.root)

    def stored_bytes(self, table: str) -> int:
        """The table and its index."""
        return int(self.run(f"SELECT pg_total_relation_size('{table}')")[0][0])
