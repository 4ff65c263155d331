//! How far a long command has come. It shows only on a terminal, so piped output stays clean.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// How much work there is, as far as is known beforehand.
#[derive(Clone, Copy)]
pub enum Extent {
    Bytes(Option<u64>),
    Rows(Option<u64>),
}

impl Extent {
    pub fn style(self) -> ProgressStyle {
        let template = match self {
            Self::Bytes(Some(_)) => "{msg} {wide_bar} {bytes}, {bytes_per_sec}, {eta} left",
            Self::Bytes(None) => "{msg} {bytes}, {bytes_per_sec}",
            Self::Rows(Some(_)) => "{msg} {wide_bar} {human_pos} rows, {per_sec:0}, {eta} left",
            Self::Rows(None) => "{msg} {human_pos} rows, {per_sec:0}",
        };
        ProgressStyle::with_template(template).expect("the templates are constants")
    }
}

/// A bar on standard error, if that is a terminal. It is wiped when dropped.
pub fn bar(doing: String, extent: Extent) -> ProgressBar {
    let (Extent::Bytes(length) | Extent::Rows(length)) = extent;
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(extent.style()).with_message(doing).with_finish(ProgressFinish::AndClear)
}
