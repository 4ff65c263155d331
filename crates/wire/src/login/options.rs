//! What a start-up packet asks for: a user, a database, and settings, some of them as a command line in `options`.

use bennu_sql::Login;
use bennu_sql::pg::{Error, Result, bail};

pub fn login(parameters: Vec<(String, String)>) -> Result<Login> {
    let (mut user, mut database) = (String::new(), String::new());
    let (mut settings, mut named_settings) = (Vec::new(), Vec::new());
    for (name, value) in parameters {
        match name.as_str() {
            "user" => user = value,
            "database" => database = value,
            "options" => settings = command_line_settings(&value)?,
            "replication" if ["false", "off", "no", "0"].contains(&value.as_str()) => {}
            "replication" => return Err(Error::unsupported("replication")),
            _ => named_settings.push((name, value)),
        }
    }
    if user.is_empty() {
        bail!(InvalidAuthorizationSpecification, "no user name specified in startup packet");
    }
    if database.is_empty() {
        database.clone_from(&user);
    }
    // Later ones win, and in PostgreSQL a parameter of its own wins over `options`.
    settings.append(&mut named_settings);
    Ok(Login { user, database, settings })
}

/// Reads `-c name=value`, `-cname=value` and `--name=value`.
fn command_line_settings(line: &str) -> Result<Vec<(String, String)>> {
    let mut words = words(line).into_iter();
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = match word.strip_prefix("--").or_else(|| word.strip_prefix("-c")) {
            Some("") => words.next().unwrap_or_default(),
            Some(assignment) => assignment.to_owned(),
            None => bail!(SyntaxError, "invalid argument in the connection's options: {word}"),
        };
        let Some((name, value)) = assignment.split_once('=') else {
            bail!(SyntaxError, "-c {assignment} requires a value");
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space. A backslash makes the next character an ordinary one.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            space if space.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
