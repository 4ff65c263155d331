//! A page of the manual, parted into its prose and its fenced blocks.

use std::path::{Path, PathBuf};

use crate::Outcome;

pub struct Page {
    pub path: PathBuf,
    pub prose: Vec<Line>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub fence_line: usize,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub number: usize,
    pub text: String,
}

impl Page {
    pub fn read(path: &Path) -> Outcome<Self> {
        let text = std::fs::read_to_string(path)?;
        let mut lines = text.lines().zip(1..).map(|(text, number)| Line { number, text: text.to_owned() });
        let mut page = Self { path: path.to_owned(), prose: Vec::new(), blocks: Vec::new() };
        while let Some(line) = lines.next() {
            match line.text.trim().strip_prefix("```") {
                Some(language) => page.blocks.push(Block {
                    language: language.to_owned(),
                    fence_line: line.number,
                    lines: lines.by_ref().take_while(|line| line.text.trim() != "```").collect(),
                }),
                None => page.prose.push(line),
            }
        }
        Ok(page)
    }
}
