//! JSON Lines. The columns are all the keys in the file, and a key that a line lacks is NULL there.
//!
//! Values stay as they were written. Arrow's reader cannot give an object or array as text, which a json column needs,
//! nor tell `"7"` from `7`, nor name a line.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, Read};

use bennu_sql::pg::{Result, error};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Opened, RECORD_BYTES_MAX, Record, Source, Text, Values, at_line};

/// A table can have no more, and keys that are data would otherwise be gathered without end.
const COLUMNS_MAX: usize = 1600;

pub struct JsonLines {
    lines: Lines,
    places: HashMap<String, usize>,
}

impl JsonLines {
    /// Takes the file twice: to find its keys, and to read it.
    pub fn open(survey: Text, text: Text) -> Result<Opened> {
        let (mut survey, mut names, mut places) =
            (Lines { text: survey, bytes: Vec::new() }, Vec::new(), HashMap::new());
        while let Some((line, members)) = survey.next()? {
            for (key, _) in members {
                places.entry(key).or_insert_with_key(|key| {
                    names.push(key.clone());
                    names.len() - 1
                });
            }
            if names.len() > COLUMNS_MAX {
                return Err(at_line(error!(TooManyColumns, "the file has more than {COLUMNS_MAX} keys"), line));
            }
        }
        if names.is_empty() {
            return Err(error!(BadCopyFileFormat, "the file has no values"));
        }
        let source = Box::new(Self { lines: Lines { text, bytes: Vec::new() }, places });
        Ok(Opened { names, values: Values::Json, header_line: None, source })
    }
}

impl Source for JsonLines {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Some((line, members)) = self.lines.next()? else { return Ok(false) };
        let mut fields = vec![None; self.places.len()];
        for (key, value) in members {
            let place = self.places.get(&key).ok_or_else(|| error!(IoError, "the file changed while it was read"))?;
            if fields[*place].replace(value.get()).is_some() {
                return Err(at_line(error!(BadCopyFileFormat, "the key \"{key}\" is given twice"), line));
            }
        }
        record.begin(line);
        fields.into_iter().for_each(|field| record.push(field.filter(|json| *json != "null")));
        Ok(true)
    }
}

type Members<'a> = Vec<(String, &'a RawValue)>;

struct Lines {
    text: Text,
    bytes: Vec<u8>,
}

impl Lines {
    fn next(&mut self) -> Result<Option<(u64, Members<'_>)>> {
        self.bytes.clear();
        while self.bytes.trim_ascii().is_empty() {
            self.bytes.clear();
            if self.text.reader.by_ref().take(RECORD_BYTES_MAX as u64).read_until(b'\n', &mut self.bytes)? == 0 {
                return Ok(None);
            }
            self.text.line += 1;
        }
        let line = self.text.line - 1;
        let json = self.text.decode(&self.bytes).map_err(|error| at_line(error, line))?;
        let mut parser = serde_json::Deserializer::from_str(json.trim_end());
        let members = parser.deserialize_map(InOrder).and_then(|members| parser.end().map(|()| members));
        members.map(|members| Some((line, members))).map_err(|cause| {
            let cause = cause.to_string().replace(" at line 1 column ", " at byte ");
            let hint = "Each line must hold one whole object. `jq -c '.[]'` makes such lines of an array.";
            at_line(error!(BadCopyFileFormat, "invalid JSON: {cause}").with_hint(hint), line)
        })
    }
}

/// Reads an object's members in the order in which they are written.
struct InOrder;

impl<'a> Visitor<'a> for InOrder {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
