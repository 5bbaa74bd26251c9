//! The order in which go-yaml writes keys: punctuation, then numbers by value, then letters.

use super::YamlLibrary;

/// A merge sort of our own, since the order is not transitive and the standard sort may panic on that.
pub fn sort<T: Copy>(entries: &mut [(&str, T)], style: YamlLibrary) {
    if entries.len() < 2 {
        return;
    }
    let (left, right) = entries.split_at_mut(entries.len() / 2);
    sort(left, style);
    sort(right, style);
    if !precedes(right[0].0, left[left.len() - 1].0, style) {
        return;
    }
    let left = left.to_vec();
    let (mut taken, mut next_right) = (0, left.len());
    for slot in 0..entries.len() {
        let Some(first) = left.get(taken) else { break };
        if entries.get(next_right).is_some_and(|right| precedes(right.0, first.0, style)) {
            (entries[slot], next_right) = (entries[next_right], next_right + 1);
        } else {
            (entries[slot], taken) = (*first, taken + 1);
        }
    }
}

fn precedes(a: &str, b: &str, style: YamlLibrary) -> bool {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    let mut shared_digits = a[..at].bytes().rev().take_while(u8::is_ascii_digit);
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => x < y,
        (false, false) => {
            let carry = i64::from((x == '0' || y == '0') && shared_digits.any(|digit| digit != b'0'));
            let number = |key: &str| {
                let digits = key[at..].bytes().take_while(u8::is_ascii_digit);
                digits.fold((carry, 0), |(value, length), digit| {
                    (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
                })
            };
            (number(a), x) < (number(b), y)
        }
        (is_letter, _) => is_letter == (style == YamlLibrary::Pretty && shared_digits.next().is_some()),
    }
}
