//! A relative link must name a file, and its anchor a heading there.

use super::Fault;
use super::page::Page;
use crate::Outcome;

pub fn broken(page: &Page) -> Outcome<Vec<Fault>> {
    let mut faults = Vec::new();
    for line in &page.prose {
        let targets = line.text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            if !resolves(page, target)? {
                faults.push(Fault { line: line.number, what: format!("the link to {target} leads nowhere") });
            }
        }
    }
    Ok(faults)
}

fn resolves(page: &Page, target: &str) -> Outcome<bool> {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    if anchor.is_empty() || !path.exists() {
        return Ok(path.exists());
    }
    let prose = Page::read(&path)?.prose;
    Ok(prose.iter().any(|line| line.text.starts_with('#') && anchor_of(&line.text) == anchor))
}

/// As GitHub makes it.
fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|&character| character.is_alphanumeric() || matches!(character, '-' | '_')).collect()
}
