//! Finds the name that a typo was meant to be.

const LONGEST_NAME: usize = 128;
const MAX_TIES: usize = 5;

/// The candidate closest to `typed`, if one is close enough to be what was meant.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest(typed, candidates).into_iter().next()
}

/// The same, with the candidates that are just as close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    if typed.len() > LONGEST_NAME {
        return Vec::new();
    }
    let (folded, own_letters) = (fold(typed), letters(typed));
    let (mut least, mut nearest) = ((folded.len() / 3).clamp(1, 3), Vec::new());
    for candidate in candidates.into_iter().filter(|it| *it != typed && it.len() <= LONGEST_NAME) {
        if own_letters
            .zip(letters(candidate))
            .is_some_and(|(a, b)| (a & !b).count_ones().max((b & !a).count_ones()) as usize > least)
        {
            continue;
        }
        let distance = strsim::osa_distance(&folded, &fold(candidate));
        if distance > least || distance >= folded.len() {
            continue;
        }
        if distance < least {
            (least, nearest) = (distance, Vec::new());
        }
        if nearest.len() < MAX_TIES && !nearest.contains(&candidate) {
            nearest.push(candidate);
        }
    }
    nearest
}

/// Whether `typed` is `meant` in another style or with one slip of a finger, and so hardly a word of its own.
pub fn is_slip(typed: &str, meant: &str) -> bool {
    let (typed, meant) = (fold(typed), fold(meant));
    // `ipv4` is no misspelling of `ipv6`, nor `mode` of `node`.
    let has_same_digits = typed.matches(char::is_numeric).eq(meant.matches(char::is_numeric));
    let shortest = match () {
        () if typed.len() != meant.len() => 4,
        () if strsim::levenshtein(&typed, &meant) == 1 => 6,
        () => 0,
    };
    has_same_digits && strsim::osa_distance(&typed, &meant) <= 1 && meant.len() >= shortest
}

/// [`suggest`], worded for [`super::Diagnostic::maybe_help`].
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    suggest(typed, candidates).map(|name| format!("did you mean `{name}`?"))
}

/// The letters of an ASCII name, as bits. Each that only one of two names has costs an edit, which rules most out cheaply.
fn letters(name: &str) -> Option<u32> {
    let bits = name.bytes().filter(u8::is_ascii_alphabetic).map(|letter| 1u32 << (letter & 31));
    name.is_ascii().then(|| bits.fold(0, |all, bit| all | bit))
}

/// `image_pull_policy` and `imagePullPolicy` are one name in two styles.
fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_names() {
        let names = ["replicas", "name", "imagePullPolicy", "a"];
        assert_eq!(suggest("replcas", names), Some("replicas"));
        assert_eq!(suggest("nmae", names), Some("name"));
        assert_eq!(suggest("image_pull_policy", names), Some("imagePullPolicy"));
        assert_eq!(suggest("colour", names), None);
        assert_eq!(suggest("b", names), None);
    }

    #[test]
    fn a_tie_is_kept_and_another_word_is_no_slip() {
        assert_eq!(nearest("hots", ["hosts", "host", "path", "host"]), ["hosts", "host"]);
        for (typed, meant) in [("tga", "tag"), ("replica", "replicas"), ("persistance", "persistence"), ("tcp", "TCP")]
        {
            assert!(is_slip(typed, meant), "{typed}");
        }
        for (typed, meant) in [("minReplicas", "maxReplicas"), ("mode", "node"), ("worker-1", "worker-2")] {
            assert!(!is_slip(typed, meant), "{typed}");
        }
    }
}
