//! The `bennu` binary as a child process, on a scratch folder.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio_postgres::{Client, Config, NoTls};

use crate::Outcome;

/// `bennu SUBCOMMAND --data FOLDER`. The variable `BENNU` names another build to test.
pub fn bennu(subcommand: &str, folder: impl AsRef<Path>) -> Command {
    let mut command = binary();
    command.arg(subcommand).arg("--data").arg(folder.as_ref());
    command
}

fn binary() -> Command {
    let mut command = Command::new(std::env::var_os("BENNU").unwrap_or_else(|| env!("CARGO_BIN_EXE_bennu").into()));
    command.env_remove("BENNU_PASSWORD").env("BENNU_LOG", "error").kill_on_drop(true);
    command
}

/// A folder to work in, whose `bennu-data` is the default store.
pub struct Desk(pub TempDir);

impl Desk {
    pub fn new() -> Outcome<Self> {
        Ok(Self(TempDir::new()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Outcome {
        Ok(std::fs::write(self.path(name), contents)?)
    }

    pub async fn run(&self, arguments: &[&str]) -> Outcome<Finished> {
        Finished::run(binary().args(arguments).current_dir(&self.0), b"").await
    }

    /// What SQL gives in the default store, as CSV.
    pub async fn sql(&self, sql: &str) -> Outcome<String> {
        Ok(self.run(&["sql", "--format=csv", "-c", sql]).await?.output())
    }
}

/// `bennu serve` on a free port.
pub fn serve(folder: impl AsRef<Path>) -> Command {
    let mut command = bennu("serve", folder);
    command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped());
    command
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub async fn run(command: &mut Command, stdin: &[u8]) -> Outcome<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        child.stdin.take().ok_or("no pipe to the command")?.write_all(stdin).await?;
        let output = child.wait_with_output().await?;
        Ok(Self { status: output.status, stdout: output.stdout.try_into()?, stderr: output.stderr.try_into()? })
    }

    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn output(self) -> String {
        assert!(self.status.success(), "{self:?}");
        self.stdout
    }

    /// The complaint of a command that must have failed, and not by a panic or a signal.
    #[track_caller]
    pub fn complaint(self) -> String {
        assert_eq!(self.status.code(), Some(1), "{self:?}");
        self.stderr
    }
}

/// A server that is ready for clients. Dropping it kills it.
pub struct Server {
    child: Child,
    pub config: Config,
}

impl Server {
    pub async fn start(command: &mut Command) -> Outcome<Self> {
        let mut child = command.spawn()?;
        let mut lines = BufReader::new(child.stdout.take().ok_or("no pipe from the server")?).lines();
        let line = lines.next_line().await?.ok_or("the server did not start")?;
        let port = line.split(' ').skip_while(|word| *word != "-p").nth(1).ok_or("the server printed no psql line")?;
        let mut config = Config::new();
        config.host("127.0.0.1").port(port.parse()?).user("bennu");
        Ok(Self { child, config })
    }

    pub fn url(&self, login: &str) -> String {
        format!("--url=postgres://{login}@127.0.0.1:{}/bennu", self.config.get_ports()[0])
    }

    pub async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// How far the work raises the most memory that the server has had resident. Only Linux tells; elsewhere it is 0.
    pub async fn peak_growth_bytes(&self, work: impl Future<Output = Outcome>) -> Outcome<usize> {
        let peak_bytes = || -> Outcome<usize> {
            if !cfg!(target_os = "linux") {
                return Ok(0);
            }
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id().ok_or("no server")?))?;
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
            Ok(peak.ok_or("no peak in the status")?.trim().parse::<usize>()? << 10)
        };
        let before = peak_bytes()?;
        work.await?;
        Ok(peak_bytes()?.saturating_sub(before))
    }

    /// Sends a signal, such as `KILL` or `TERM`, and waits for the end.
    pub async fn stop(mut self, signal: &str) -> Outcome<ExitStatus> {
        let id = self.child.id().ok_or("the server had already stopped")?;
        assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {id}")]).status().await?.success());
        Ok(self.child.wait().await?)
    }
}
