//! Finds the name that a typo was meant to be.

const LONGEST_NAME: usize = 128;

/// The candidate closest to `typed`, if one is close enough to be what was meant.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let folded = fold(typed);
    let allowed = (folded.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != typed && candidate.len() <= LONGEST_NAME)
        .map(|candidate| (strsim::osa_distance(&folded, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < folded.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// [`suggest`], worded for [`super::Diagnostic::maybe_help`].
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    suggest(typed, candidates).map(|name| format!("did you mean `{name}`?"))
}

/// `image_pull_policy` and `imagePullPolicy` are one name in two styles.
fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::suggest;

    #[test]
    fn suggests_only_near_names() {
        let names = ["replicas", "name", "imagePullPolicy", "a"];
        assert_eq!(suggest("replcas", names), Some("replicas"));
        assert_eq!(suggest("nmae", names), Some("name"));
        assert_eq!(suggest("image_pull_policy", names), Some("imagePullPolicy"));
        assert_eq!(suggest("colour", names), None);
        assert_eq!(suggest("b", names), None);
    }
}
