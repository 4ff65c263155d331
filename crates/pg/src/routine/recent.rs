//! A thread's few most recently used compiled forms of text arguments: patterns, templates and zones.
//!
//! Such an argument is nearly always constant, so the usual cost of a row is one comparison of short strings.

use std::cell::RefCell;
use std::rc::Rc;

use crate::Result;

/// Enough for the patterns of one statement, and few enough to search in order.
const ENTRIES_MAX: usize = 16;

/// Keep one in a `thread_local!`. `Options` is whatever else than the text decides the compiled form.
pub(crate) struct Recent<T, Options = ()>(RefCell<Vec<(String, Options, Rc<T>)>>);

impl<T, Options: PartialEq> Recent<T, Options> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    pub fn get(&self, text: &str, options: Options, compile: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        let mut entries = self.0.borrow_mut();
        match entries.iter().position(|entry| entry.0 == text && entry.1 == options) {
            Some(found) => entries[..=found].rotate_right(1),
            None => {
                entries.insert(0, (text.to_owned(), options, Rc::new(compile()?)));
                entries.truncate(ENTRIES_MAX);
            }
        }
        Ok(entries[0].2.clone())
    }
}
