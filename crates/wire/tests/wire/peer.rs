//! A server on a scratch folder, and a client that sends any bytes and tells what came back.

use std::net::SocketAddr;

use bennu_sql::{Engine, EngineOptions};
use bennu_wire::{Server, ServerOptions};
use bytes::{Buf, BytesMut};
use postgres_protocol::message::frontend;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

pub struct Served {
    pub address: SocketAddr,
    /// Dropping it stops the server.
    pub running: oneshot::Sender<()>,
    _folder: TempDir,
}

impl Served {
    pub async fn with(options: ServerOptions) -> Self {
        let folder = TempDir::new().unwrap();
        let engine = Engine::open(folder.path(), EngineOptions::with_memory(256 << 20)).await.unwrap();
        let server = Server::bind(engine, "127.0.0.1:0", options).await.unwrap();
        let address = server.address().unwrap();
        let (running, stopped) = oneshot::channel();
        tokio::spawn(server.run(async { stopped.await.unwrap_or_default() }));
        Self { address, running, _folder: folder }
    }

    /// A server that has the empty table `t (k, v)`, and a client of it.
    pub async fn start() -> (Self, Peer) {
        let served = Self::with(ServerOptions::default()).await;
        let mut peer = served.log_in().await;
        assert_eq!(peer.ask("CREATE TABLE t (k INT PRIMARY KEY, v TEXT)").await, "C:CREATE TABLE Z:I");
        (served, peer)
    }

    pub async fn socket(&self) -> Peer {
        Peer { stream: BufReader::new(TcpStream::connect(self.address).await.unwrap()), cancel_key: Vec::new() }
    }

    pub async fn log_in(&self) -> Peer {
        let mut peer = self.socket().await;
        let greeting = peer.exchange(&[startup(&[("user", "bennu")])]).await;
        assert!(greeting.ends_with("Z:I"), "{greeting}");
        peer
    }

    pub async fn driver(&self, settings: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
        let address = format!("host=127.0.0.1 port={} user=bennu {settings}", self.address.port());
        let (client, connection) = tokio_postgres::connect(&address, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

pub struct Peer {
    stream: BufReader<TcpStream>,
    pub cancel_key: Vec<u8>,
}

impl Peer {
    pub async fn send(&mut self, messages: &[Vec<u8>]) -> &mut Self {
        self.stream.write_all(&messages.concat()).await.unwrap();
        self
    }

    pub async fn exchange(&mut self, messages: &[Vec<u8>]) -> String {
        self.send(messages).await.until(b'Z').await
    }

    pub async fn ask(&mut self, sql: &str) -> String {
        self.exchange(&[query(sql)]).await
    }

    pub async fn byte(&mut self) -> u8 {
        self.stream.read_u8().await.unwrap()
    }

    /// The replies up to one of this kind, each as its kind and the gist of its body; `closed` if the socket ends first.
    pub async fn until(&mut self, last: u8) -> String {
        let mut replies = Vec::new();
        while let Ok(kind) = self.stream.read_u8().await {
            let mut body = vec![0; self.stream.read_u32().await.unwrap() as usize - 4];
            self.stream.read_exact(&mut body).await.unwrap();
            if kind == b'K' {
                self.cancel_key.clone_from(&body);
            }
            replies.push(match gist(kind, &body) {
                Some(gist) => format!("{}:{gist}", char::from(kind)),
                None => char::from(kind).to_string(),
            });
            if kind == last {
                return replies.join(" ");
            }
        }
        replies.push("closed".to_owned());
        replies.join(" ")
    }
}

fn gist(kind: u8, mut body: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(body);
    Some(match kind {
        b'C' | b'Z' | b'S' | b'd' => text.strip_suffix(['\0', '\n']).unwrap_or(&text).replace('\0', "="),
        b'E' | b'N' => text.split('\0').find_map(|field| field.strip_prefix('C'))?.to_owned(),
        b'R' => body.get_i32().to_string(),
        b't' => (0..body.get_i16()).map(|_| body.get_u32().to_string()).collect::<Vec<_>>().join(","),
        b'D' => {
            let values = (0..body.get_i16()).map(|_| match usize::try_from(body.get_i32()) {
                Ok(length) => body.copy_to_bytes(length).escape_ascii().to_string(),
                Err(_) => "NULL".to_owned(),
            });
            values.collect::<Vec<_>>().join(",")
        }
        _ => return None,
    })
}

/// A start-up packet or one of its relatives, which have no kind.
pub fn packet(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn message(kind: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    [vec![kind], packet(body.as_ref())].concat()
}

pub fn startup(parameters: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    frontend::startup_message(parameters.iter().copied(), &mut bytes).unwrap();
    bytes.to_vec()
}

pub fn query(sql: &str) -> Vec<u8> {
    message(b'Q', format!("{sql}\0"))
}

pub fn parse(name: &str, sql: &str) -> Vec<u8> {
    message(b'P', format!("{name}\0{sql}\0\0\0"))
}

/// Binds with text for all parameters and results.
pub fn bind(portal: &str, statement: &str, values: &[&[u8]]) -> Vec<u8> {
    bind_formats(portal, statement, &[], values, &[])
}

pub fn bind_formats(portal: &str, statement: &str, formats: &[i16], values: &[&[u8]], results: &[i16]) -> Vec<u8> {
    let write = |value: &&[u8], bytes: &mut BytesMut| {
        bytes.extend_from_slice(value);
        Ok(postgres_protocol::IsNull::No)
    };
    let mut bytes = BytesMut::new();
    assert!(frontend::bind(portal, statement, formats.to_vec(), values, write, results.to_vec(), &mut bytes).is_ok());
    bytes.to_vec()
}

pub fn execute(portal: &str, rows_max: i32) -> Vec<u8> {
    message(b'E', [portal.as_bytes(), &[0], &rows_max.to_be_bytes()].concat())
}

/// Parse, Bind and Execute of an unnamed statement.
pub fn run(sql: &str) -> Vec<u8> {
    [parse("", sql), bind("", "", &[]), execute("", 0)].concat()
}

pub fn sync() -> Vec<u8> {
    message(b'S', [])
}
