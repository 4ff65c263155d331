//! What `load`, `export` and `backup` work on: a folder or a running server.
//!
//! A folder is served over a pipe inside this process, so those commands are written once, as clients.

use std::path::PathBuf;

use bennu_sql::pg::{Result, SqlState};
use bennu_sql::{Engine, Login};
use bennu_wire::Client;

use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    folder: Folder,

    /// The database in the folder to use
    #[arg(long, value_name = "NAME", default_value = "bennu")]
    database: String,

    /// A running server to use in place of a folder, as in postgres://bennu@127.0.0.1:5433/bennu. The password may be
    /// given in the variable BENNU_PASSWORD
    #[arg(long, conflicts_with_all = ["data", "memory", "max_transaction", "database"])]
    url: Option<String>,

    /// Use TLS, and trust the server only if its certificate is signed by one in this PEM file
    #[arg(long, value_name = "FILE", requires = "url")]
    tls_ca: Option<PathBuf>,
}

impl Target {
    /// Refuses a folder that holds nothing yet.
    pub fn require_data(&self) -> Result<()> {
        if self.url.is_some() { Ok(()) } else { self.folder.require_data() }
    }

    pub async fn with_client<T>(&self, work: impl AsyncFnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let run = async |mut client: Client| {
            let outcome = work(&mut client).await;
            client.close().await;
            outcome
        };
        if let Some(url) = &self.url {
            return run(self.connect(url).await?).await;
        }
        let on_folder = async |engine: &Engine| {
            let connection = engine.connect(Login { database: self.database.clone(), ..Login::default() }).await?;
            run(Client::in_process(connection).await?).await
        };
        self.folder.with_engine(on_folder).await.map_err(|error| match error.state {
            SqlState::ObjectInUse => error.with_hint("If a server has it open, pass --url in place of --data."),
            _ => error,
        })
    }

    async fn connect(&self, url: &str) -> Result<Client> {
        let password = std::env::var("BENNU_PASSWORD").ok();
        Client::connect(url, password.as_deref(), self.tls_ca.as_deref()).await.map_err(|error| match error.state {
            SqlState::InvalidPassword => error.with_hint("Give the password in the variable BENNU_PASSWORD."),
            _ if error.message.contains("TLS") || error.message.contains("encrypted") => {
                error.with_hint("--tls-ca names the certificate to trust, and turns TLS on.")
            }
            _ => error,
        })
    }
}
