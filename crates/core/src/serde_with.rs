//! Modules for `#[serde(with = "…")]`.

/// A map as a list of pairs, since the keys of a JSON object can only be text.
pub mod pairs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<M, S>(map: M, serializer: S) -> Result<S::Ok, S::Error>
    where
        M: IntoIterator<Item: Serialize>,
        S: Serializer,
    {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, M, D>(deserializer: D) -> Result<M, D::Error>
    where
        M: IntoIterator<Item: Deserialize<'de>> + FromIterator<<M as IntoIterator>::Item>,
        D: Deserializer<'de>,
    {
        Vec::<M::Item>::deserialize(deserializer).map(M::from_iter)
    }
}
