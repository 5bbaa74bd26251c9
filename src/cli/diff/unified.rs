//! Two trees as a unified diff of their YAML.

use std::time::Duration;

use plimsoll_core::yaml::{Node, to_yaml_for_reading};
use similar::{ChangeTag, DiffTag, TextDiff};

const CONTEXT_LINES: usize = 3;
/// After this the diff is still right, only no longer the shortest.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Each line starts with `@@`, `+`, `-` or a space. A null side stands for no object.
pub fn lines(before: &Node, after: &Node) -> Vec<String> {
    let [old, new] = [before, after].map(|side| if side.is_null() { String::new() } else { to_yaml_for_reading(side) });
    let diff = TextDiff::configure().timeout(TIME_LIMIT).diff_lines(old.as_str(), new.as_str());
    let [old_lines, new_lines] = [&old, &new].map(|text| Vec::from_iter(text.lines()));
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        if !before.is_null() && !after.is_null() {
            let keys = match hunk.ops().iter().find(|op| op.tag() != DiffTag::Equal) {
                Some(op) if op.tag() == DiffTag::Delete => enclosing_keys(&old_lines, op.old_range().start),
                op => enclosing_keys(&new_lines, op.map_or(0, |op| op.new_range().start)),
            };
            lines.push(format!("{} {keys}", hunk.header()).trim_end().to_owned());
        }
        for change in hunk.iter_changes() {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            lines.push(format!("{sign} {}", change.value().trim_end_matches('\n')));
        }
    }
    lines
}

/// The keys above a line, such as `spec.template.spec`, which say where a hunk is.
fn enclosing_keys(lines: &[&str], index: usize) -> String {
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut inner = lines.get(index).map_or(0, |line| depth(line));
    let mut keys = Vec::new();
    for line in lines.iter().take(index).rev().filter(|line| !line.is_empty()) {
        if depth(line) < inner {
            inner = depth(line);
            keys.extend(line[inner..].split_once(':').map(|(key, _)| key));
        }
    }
    keys.reverse();
    keys.join(".")
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    #[test]
    fn a_string_of_several_lines_is_compared_by_line() {
        let tree = |word| parse(&format!(r#"data: {{app.conf: "1\n2\n3\n4\n{word}\r\n5\n"}}"#));
        let expected = [
            "@@ -4,5 +4,5 @@ data.app.conf",
            "      2",
            "      3",
            "      4",
            "-     old\\r",
            "+     new\\r",
            "      5",
        ];
        assert_eq!(super::lines(&tree("old"), &tree("new")), expected);
    }
}
