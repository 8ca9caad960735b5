//! Saved JSON: one document or several pages, with prompts and warnings around them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use anyhow::{Result, anyhow, ensure};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use topo_order_core::text::quoted;

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object, or a list of them.
pub(crate) struct Many<T>(pub Vec<T>);

/// The members of an object whose keys are data.
pub(crate) struct Members<'a, T>(pub Vec<(Text<'a>, T)>);

/// Whether a line is the first of a document, and not a prompt such as `[root@head ~]#`.
pub(crate) fn starts_document(line: &str) -> bool {
    let mut marks = line.chars().filter(|character| !character.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{' | '['), None | Some('{' | '[' | '"' | '}' | ']')))
}

/// The objects of all documents. A document that is a list gives its elements.
pub(crate) fn objects<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Vec<T>> {
    let (mut objects, mut rest) = (Vec::new(), text);
    while let Some(line) = rest.split_inclusive('\n').next() {
        let lines_above = || text[..text.len() - rest.len()].matches('\n').count();
        let length = if starts_document(line) {
            let mut documents = serde_json::Deserializer::from_str(rest).into_iter::<Many<T>>();
            let document = documents.next().transpose().map_err(|error| {
                anyhow!("line {}: {}", lines_above() + error.line(), without_place(&error))
            })?;
            objects.extend(document.into_iter().flat_map(|document| document.0));
            documents.byte_offset()
        } else {
            let is_data =
                line.trim_start().starts_with(['"', '{', '}', ']']) && line.contains(['}', ']', ':']);
            ensure!(
                !is_data,
                "line {}: {} is outside any JSON document",
                lines_above() + 1,
                quoted(line.trim())
            );
            line.len()
        };
        rest = &rest[length..];
    }
    Ok(objects)
}

/// serde counts lines from the start of the document, which is not the start of the file.
pub(crate) fn without_place(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return "the JSON is truncated".to_owned();
    }
    let message = error.to_string();
    format!("bad JSON: {}", message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause))
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Reads a `T` without first keeping its JSON, as `#[serde(untagged)]` would.
struct Reader<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Reader::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Reader<Many<T>> {
    type Value = Many<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Many<T>, A::Error> {
        Ok(Many(vec![T::deserialize(MapAccessDeserializer::new(object))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Many<T>, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Many)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Members<'a, T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Reader::<Self>(PhantomData))
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for Reader<Members<'a, T>> {
    type Value = Members<'a, T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect::<Result<_, _>>().map(Members)
    }
}
