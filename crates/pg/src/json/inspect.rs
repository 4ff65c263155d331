//! Looking inside json and jsonb: paths, kinds, containment, and the functions that turn a value into rows.

use std::borrow::Cow;

use super::Texts;
use super::document::{Document, Kind};
use super::tree::Node;
use crate::Type::{Bool, Int4, Json, Jsonb, Text};
use crate::limits::check_length;
use crate::routine::Rest;
use crate::{Result, Routines, Type, bail};

/// Gives a part as the result's text: either as JSON, or as `->>` does.
type Presentation = fn(Document) -> Result<Option<String>>;

fn as_json(value: Document) -> Result<Option<String>> {
    Ok(Some(value.0.to_owned()))
}

fn as_text(value: Document) -> Result<Option<String>> {
    Ok(value.to_text()?.map(Cow::into_owned))
}

pub(super) fn register(routines: &mut Routines) {
    register_parts(
        routines,
        Json,
        Json,
        as_json,
        ["->", "#>", "json_extract_path", "json_array_elements", "json_each"],
    );
    register_parts(
        routines,
        Jsonb,
        Jsonb,
        as_json,
        ["->", "#>", "jsonb_extract_path", "jsonb_array_elements", "jsonb_each"],
    );
    register_parts(
        routines,
        Json,
        Text,
        as_text,
        ["->>", "#>>", "json_extract_path_text", "json_array_elements_text", "json_each_text"],
    );
    register_parts(
        routines,
        Jsonb,
        Text,
        as_text,
        ["->>", "#>>", "jsonb_extract_path_text", "jsonb_array_elements_text", "jsonb_each_text"],
    );
    register_shape(routines, Json, ["json_typeof", "json_array_length", "json_object_keys"]);
    register_shape(routines, Jsonb, ["jsonb_typeof", "jsonb_array_length", "jsonb_object_keys"]);
    register_tests(routines);
}

fn register_parts(routines: &mut Routines, ty: Type, result: Type, present: Presentation, names: [&'static str; 5]) {
    let [step, path, extract_path, elements, each] = names;
    let found = move |part: Option<Document>| part.map_or(Ok(None), present);
    let is_jsonb = ty == Jsonb;
    routines
        .function(step, [ty.clone(), Text], result.clone())
        .rows(move |text: &str, key: &str| found(Document::new(text).field(key)));
    routines.function(step, [ty.clone(), Int4], result.clone()).rows(
        move |text: &str, index: i32| match Document::new(text) {
            // PostgreSQL stores a jsonb scalar as an array of one, and here it shows.
            value if is_jsonb && value.kind().is_scalar() => found(matches!(index, 0 | -1).then_some(value)),
            value => found(value.element(index)),
        },
    );
    routines
        .function(path, [ty.clone(), Text.array()], result.clone())
        .rows(move |text: &str, path: Texts| found(Document::new(text).at_path(path)));
    routines
        .function(extract_path, [ty.clone(), Text], result.clone())
        .variadic()
        .rows(move |text: &str, path: Rest<Option<&str>>| found(Document::new(text).at_path(path.0)));
    routines.set_function(elements, [ty.clone()], result.clone()).column("value").rows(
        move |text: &str| -> Result<Vec<_>> {
            let elements = require(Kind::Array, text, elements)?.elements();
            elements.enumerate().map(|(count, element)| check_length(count).and_then(|()| present(element))).collect()
        },
    );
    routines.set_function(each, [ty], Type::record([("key", Text), ("value", result)])).rows(
        move |text: &str| -> Result<Vec<_>> {
            require(Kind::Object, text, each)?
                .members()
                .map(|(key, value)| Ok((as_text(key)?, present(value)?)))
                .collect()
        },
    );
}

fn register_shape(routines: &mut Routines, ty: Type, [type_of, length, keys]: [&'static str; 3]) {
    routines.function(type_of, [ty.clone()], Text).rows(|text: &str| Document::new(text).kind().name());
    routines
        .function(length, [ty.clone()], Int4)
        .rows(move |text: &str| require(Kind::Array, text, length).map(|array| array.elements().count() as i32));
    routines.set_function(keys, [ty], Text).rows(move |text: &str| -> Result<Vec<_>> {
        require(Kind::Object, text, keys)?.members().map(|(key, _)| as_text(key)).collect()
    });
}

fn register_tests(routines: &mut Routines) {
    for name in ["@>", "jsonb_contains"] {
        routines.function(name, [Jsonb, Jsonb], Bool).rows(contains);
    }
    for name in ["<@", "jsonb_contained"] {
        routines.function(name, [Jsonb, Jsonb], Bool).rows(|part: &str, whole: &str| contains(whole, part));
    }
    // The functions are for drivers that take a question mark for a parameter.
    for name in ["?", "jsonb_exists"] {
        routines.function(name, [Jsonb, Text], Bool).rows(has_key);
    }
    for name in ["?|", "jsonb_exists_any"] {
        routines
            .function(name, [Jsonb, Text.array()], Bool)
            .rows(|text: &str, keys: Texts| keys.into_iter().flatten().any(|key| has_key(text, key)));
    }
    for name in ["?&", "jsonb_exists_all"] {
        routines
            .function(name, [Jsonb, Text.array()], Bool)
            .rows(|text: &str, keys: Texts| keys.into_iter().flatten().all(|key| has_key(text, key)));
    }
}

pub(super) fn require<'a>(kind: Kind, text: &'a str, function: &str) -> Result<Document<'a>> {
    let value = Document::new(text);
    if value.kind() != kind {
        bail!(InvalidParameterValue, "cannot call {function} on a non-{}", kind.name());
    }
    Ok(value)
}

fn contains(whole: &str, part: &str) -> Result<bool> {
    Ok(Node::parse(whole)?.contains(Node::parse(part)?))
}

/// Whether the string is an object's key, an array's element, or the value itself.
fn has_key(text: &str, key: &str) -> bool {
    let value = Document::new(text);
    value.members().map(|(key, _)| key).chain(value.elements()).chain([value]).any(|candidate| candidate.is_string(key))
}
