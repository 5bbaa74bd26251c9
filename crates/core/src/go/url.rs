//! The percent escapes of a URL, as Go's `net/url` reads and writes them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// Each part of a URL leaves different punctuation unescaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UrlPart {
    User,
    Host,
    Path,
    Query,
    Fragment,
}

impl UrlPart {
    /// The escaped text, in pieces, so that a caller can stop at a limit.
    pub fn escape(self, bytes: &[u8]) -> impl Iterator<Item = &str> {
        let pieces = percent_encode(bytes, self.escaped_bytes());
        pieces.map(move |piece| if self == Self::Query && piece == "%20" { "+" } else { piece })
    }

    /// Whether the byte is written as it is.
    pub fn allows(self, byte: u8) -> bool {
        percent_encode(&[byte], self.escaped_bytes()).all(|piece| piece.len() == 1)
    }

    fn escaped_bytes(self) -> &'static AsciiSet {
        match self {
            Self::User => &const { all_but(b"-_.~$&+,;=") },
            Self::Host => &const { all_but(b"-_.~!$&'()*+,;=:[]<>\"") },
            Self::Path => &const { all_but(b"-_.~$&+,/:;=@") },
            Self::Query => &const { all_but(b"-_.~") },
            Self::Fragment => &const { all_but(b"-_.~$&+,/:;=?@!()*") },
        }
    }
}

/// Every byte except letters, digits and `punctuation`.
const fn all_but(punctuation: &[u8]) -> AsciiSet {
    match punctuation {
        [] => NON_ALPHANUMERIC.union(AsciiSet::EMPTY),
        [first, rest @ ..] => all_but(rest).remove(*first),
    }
}

/// Decodes the `%20` and the like in a part of a URL. As in Go, any other `%` makes it invalid.
pub fn percent_decoded(text: &str) -> Option<Vec<u8>> {
    escapes_are_whole(text).then(|| percent_decode_str(text).collect())
}

pub(crate) fn escapes_are_whole(text: &str) -> bool {
    text.split('%').skip(1).all(|after| after.get(..2).is_some_and(|code| code.bytes().all(|b| b.is_ascii_hexdigit())))
}
