//! Where SQL and COPY's data come from: a file, standard input, or a person at a prompt.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use bennu_sql::may_hold_password;
use bennu_sql::pg::{Result, bail, error};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::files;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

pub struct Input {
    reader: Reader,
    /// The file's name, for reports.
    pub name: Option<String>,
    pub lines_read: usize,
}

enum Reader {
    Stream(Box<dyn BufRead>),
    Prompt { editor: Box<DefaultEditor>, history: Option<PathBuf> },
}

impl Input {
    pub fn standard() -> Self {
        Self { reader: Reader::Stream(Box::new(io::stdin().lock())), name: None, lines_read: 0 }
    }

    pub fn file(path: &Path) -> Result<Self> {
        if path == "-" {
            return Ok(Self::standard());
        }
        let (file, name) = (files::open(path)?, path.display().to_string());
        Ok(Self { reader: Reader::Stream(Box::new(BufReader::new(file))), name: Some(name), lines_read: 0 })
    }

    pub fn prompt() -> Result<Self> {
        let mut editor = DefaultEditor::new().map_err(|cause| error!(IoError, "cannot use the terminal: {cause}"))?;
        let history = std::env::home_dir().map(|home| home.join(".bennu_history"));
        if let Some(Err(error)) = history.as_ref().map(|file| editor.load_history(file)) {
            tracing::debug!(%error, "no history was loaded");
        }
        Ok(Self { reader: Reader::Prompt { editor: Box::new(editor), history }, name: None, lines_read: 0 })
    }

    pub fn is_interactive(&self) -> bool {
        matches!(self.reader, Reader::Prompt { .. })
    }

    /// Appends the next line, with its ending, and gives whether there was one. Ctrl-C at the prompt is an error.
    pub fn read_line(&mut self, prompt: &str, line: &mut Vec<u8>) -> Result<bool> {
        let start = line.len();
        match &mut self.reader {
            Reader::Stream(stream) => drop(stream.read_until(b'\n', line)?),
            Reader::Prompt { editor, .. } => match editor.readline(prompt) {
                Ok(typed) => line.extend(typed.bytes().chain([b'\n'])),
                Err(ReadlineError::Eof) => {}
                Err(ReadlineError::Interrupted) => bail!(QueryCanceled, "input canceled"),
                Err(cause) => bail!(IoError, "cannot read the terminal: {cause}"),
            },
        }
        if line.len() == start {
            return Ok(false);
        }
        self.lines_read += 1;
        if self.lines_read == 1 && line[start..].starts_with(BYTE_ORDER_MARK) {
            line.drain(start..start + BYTE_ORDER_MARK.len());
        } else if self.lines_read == 1 && UTF16_MARKS.iter().any(|mark| line[start..].starts_with(mark)) {
            bail!(CharacterNotInRepertoire, "the input is in UTF-16: save it as UTF-8");
        }
        Ok(true)
    }

    /// Keeps a statement in the prompt's history, unless it may hold a password.
    pub fn remember(&mut self, sql: &str) {
        if let Reader::Prompt { editor, history } = &mut self.reader
            && !may_hold_password(sql)
        {
            let added = editor.add_history_entry(sql.trim_end());
            if let Err(error) = added.and_then(|_| history.iter().try_for_each(|file| editor.append_history(file))) {
                tracing::debug!(%error, "history was not saved");
            }
        }
    }
}
