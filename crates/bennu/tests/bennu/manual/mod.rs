//! Keeps the manual true: its SQL gives the answers that it shows, and its links lead somewhere.
//!
//! Its Rust runs as doctests, which `src/lib.rs` includes. `CONTRIBUTING.md` says how to write an example.

mod answers;
mod links;
mod page;

use std::path::Path;

use libtest_mimic::Trial;

use self::page::Page;
use crate::scripts::files;
use crate::{Outcome, trial};

pub fn trials() -> Vec<Trial> {
    // The crate's README is a link to the checkout's. A packaged crate has a copy, and only a part of the manual.
    let readme = std::fs::canonicalize("README.md").expect("the crate has a README");
    let root = readme.parent().expect("a file is in a folder");
    let is_whole = root.join("CONTRIBUTING.md").exists();

    let others = ["README.md", "CONTRIBUTING.md", "sql-tests/README.md"].map(|name| root.join(name));
    let paths = others.into_iter().chain(files(&root.join("docs"), "md"));
    let trials = paths.map(|path| {
        let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        trial(format!("manual::{name}"), async move || check(&path, &name).await).with_ignored_flag(!is_whole)
    });
    trials.collect()
}

async fn check(path: &Path, name: &str) -> Outcome {
    let page = Page::read(path)?;
    let faults = [unchecked_blocks(&page, name), links::broken(&page)?, answers::wrong(&page).await?].concat();
    let faults: Vec<_> = faults.iter().map(|fault| format!("{name}:{}: {}", fault.line, fault.what)).collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

#[derive(Clone)]
struct Fault {
    line: usize,
    what: String,
}

/// Blocks of code that would pass for tested, and are not.
fn unchecked_blocks(page: &Page, name: &str) -> Vec<Fault> {
    let is_doctest = include_str!("../../../src/lib.rs").contains(&format!("include_str!(\"../{name}\")"));
    let faults = page.blocks.iter().filter_map(|block| {
        let what = match block.language.as_str() {
            "rust" if !is_doctest => "a page with Rust must be included at the end of src/lib.rs".to_owned(),
            "sql" | "rust" | "sh" | "console" | "text" | "toml" => return None,
            other => format!("a block is marked {other:?}, and not as sql, rust, sh, console, text or toml"),
        };
        Some(Fault { line: block.fence_line, what })
    });
    faults.collect()
}
