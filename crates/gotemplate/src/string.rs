//! Go's strings: bytes that are nearly always UTF-8, with what is known of where they came from.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Span, Text};
use plimsoll_core::vfs::FileContents;

use super::budget::MemoryCharge;
use super::output::{OutputPiece, Volatile};

/// [`Text`] holds this many bytes without allocating.
const INLINE: usize = 23;

/// Dereferences to text in which each byte that is not UTF-8 reads as U+FFFD; [`Str::bytes`] is exact.
#[derive(Clone)]
pub struct Str(Repr);

#[derive(Clone)]
enum Repr {
    Plain(Text),
    Shared(Rc<Shared>),
    /// One of a chart's files.
    File(Arc<String>),
}

struct Shared {
    text: String,
    /// The bytes, if they are not UTF-8.
    raw: Option<Vec<u8>>,
    provenance: StringProvenance,
    _memory: MemoryCharge,
}

#[derive(Clone, Default)]
pub struct StringProvenance {
    /// The random or time-dependent call that the string depends on.
    pub volatile: Option<Rc<Volatile>>,
    /// For what `include` returned: the template text behind each stretch.
    pub pieces: Vec<OutputPiece>,
    /// For a template inside a values file: where it stands there.
    pub written: Option<Span>,
}

impl Str {
    pub fn traced(bytes: Vec<u8>, provenance: StringProvenance) -> Self {
        let (text, raw) = match String::from_utf8(bytes) {
            Ok(text) => (text, None),
            Err(error) => (lossy(error.as_bytes()), Some(error.into_bytes())),
        };
        Self::shared(text, raw, provenance)
    }

    fn shared(text: String, raw: Option<Vec<u8>>, provenance: StringProvenance) -> Self {
        let size = text.len() + raw.as_ref().map_or(0, Vec::len);
        let _memory = MemoryCharge::text(size);
        _memory.grow(size_of::<Shared>() + size_of_val(provenance.pieces.as_slice()));
        Self(Repr::Shared(Rc::new(Shared { text, raw, provenance, _memory })))
    }

    pub fn bytes(&self) -> &[u8] {
        self.raw().unwrap_or_else(|| self.as_bytes())
    }

    /// The bytes, if they are not UTF-8.
    pub fn raw(&self) -> Option<&[u8]> {
        if let Repr::Shared(shared) = &self.0 { shared.raw.as_deref() } else { None }
    }

    pub fn provenance(&self) -> Option<&StringProvenance> {
        if let Repr::Shared(shared) = &self.0 { Some(&shared.provenance) } else { None }
    }

    pub fn volatile(&self) -> Option<&Rc<Volatile>> {
        self.provenance()?.volatile.as_ref()
    }

    pub fn pieces(&self) -> &[OutputPiece] {
        self.provenance().map_or(&[], |provenance| &provenance.pieces)
    }
}

fn lossy(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Repr::Plain(text) => text,
            Repr::Shared(shared) => &shared.text,
            Repr::File(text) => text,
        }
    }
}

impl Default for Str {
    fn default() -> Self {
        Text::default().into()
    }
}

impl From<Text> for Str {
    fn from(text: Text) -> Self {
        Self(Repr::Plain(text))
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        if text.len() <= INLINE { Text::new_inline(text).into() } else { text.to_owned().into() }
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        if text.len() <= INLINE { text.as_str().into() } else { Self::shared(text, None, StringProvenance::default()) }
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|error| Self::traced(error.into_bytes(), StringProvenance::default()), Self::from)
    }
}

impl From<&[u8]> for Str {
    fn from(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| bytes.to_vec().into(), Self::from)
    }
}

impl From<&FileContents> for Str {
    fn from(file: &FileContents) -> Self {
        file.text().map_or_else(|| file[..].into(), |text| Self(Repr::File(Arc::clone(text))))
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self.bytes()
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes().cmp(other.bytes())
    }
}
