//! The Secrets of a record. Data too large for one is cut into chunks, each named by its digest.

use std::collections::HashSet;
use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::Object;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::ReleaseId;
use crate::cluster::{self, Api, Cluster, Preconditions, Preview, ReadOnly, Resource};

/// Half of what a Secret may hold.
pub(super) const CHUNK_BYTES: usize = 512 << 10;
/// Bounds what an inventory or one of Helm's records may unpack to.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

pub(super) const ROLE_LABEL: &str = "plimsoll/record";
pub(super) const NAME_LABEL: &str = "plimsoll/name";

/// The digests of some data's chunks, in order. Equal data has equal digests, and is stored once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Chunks(Vec<String>);

impl Chunks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// One release's Secrets, through a [`Preview`] to read them or a [`Cluster`] to write them.
pub(super) struct Store<'a, C> {
    cluster: &'a C,
    release: &'a ReleaseId,
    secrets: Resource,
}

impl<'a, C> Store<'a, C> {
    pub fn new(cluster: &'a C, release: &'a ReleaseId) -> Self {
        Self { cluster, release, secrets: Resource::secrets() }
    }

    fn chunk_name(&self, digest: &str) -> String {
        format!("plimsoll.chunk.{}.{digest}", self.release.name)
    }
}

impl Store<'_, Preview> {
    pub fn api(&self) -> Api<'_, ReadOnly> {
        self.cluster.api(&self.secrets, Some(&self.release.namespace))
    }

    pub fn read(&self, chunks: &Chunks) -> Result<Vec<u8>> {
        let read = |expected: &String| {
            let name = self.chunk_name(expected);
            let secret = self.api().get(&name).map_err(|error| error.during("read the release's record"))?;
            let secret = secret.ok_or_else(|| damaged(self.release, format!("the Secret {name} is missing")))?;
            let chunk = data(&secret, "chunk").filter(|chunk| digest(chunk) == *expected);
            chunk.ok_or_else(|| damaged(self.release, format!("the Secret {name} was altered")))
        };
        Ok(self.cluster.try_each(&chunks.0, read)?.concat())
    }
}

impl Store<'_, Cluster> {
    pub fn api(&self) -> Api<'_> {
        self.cluster.api(&self.secrets, Some(&self.release.namespace))
    }

    /// A Secret of the record; `role` is `release` or `chunk`.
    pub fn secret(&self, name: &str, role: &str, data: &[(&str, &[u8])]) -> Object {
        let labels = json!({ROLE_LABEL: role, NAME_LABEL: self.release.name});
        let metadata = json!({"name": name, "labels": labels});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": format!("plimsoll/{role}")});
        let mut secret = Object { node: secret.into() };
        for (key, bytes) in data {
            *secret.node.slot("data").slot(key) = BASE64_STANDARD.encode(bytes).into();
        }
        secret
    }

    /// Chunks among the `stored` ones are not sent again.
    pub fn write(&self, data: &[u8], stored: &Chunks) -> cluster::Result<Chunks> {
        let write = |chunk: &&[u8]| {
            let digest = digest(chunk);
            if stored.0.contains(&digest) {
                return Ok(digest);
            }
            let mut secret = self.secret(&self.chunk_name(&digest), "chunk", &[("chunk", chunk)]);
            *secret.node.slot("immutable") = true.into();
            match self.api().metadata_only().create(&secret) {
                Err(error) if !error.is_conflict() => Err(error),
                _ => Ok(digest),
            }
        };
        self.cluster.try_each(&data.chunks(CHUNK_BYTES).collect::<Vec<_>>(), write).map(Chunks)
    }

    /// Deletes every chunk but those in `used`, whether a trimmed revision or a crash left it.
    pub fn sweep<'c>(&self, used: impl IntoIterator<Item = &'c Chunks>) -> cluster::Result<()> {
        self.delete(&self.unused(self.list()?, used))
    }

    /// The names of all chunks.
    pub fn list(&self) -> cluster::Result<Vec<String>> {
        let selector = format!("{ROLE_LABEL}=chunk,{NAME_LABEL}={}", self.release.name);
        Ok(self.api().labels(&selector).metadata_only().list()?.iter().map(|secret| secret.name().into()).collect())
    }

    pub fn unused<'c>(&self, mut names: Vec<String>, used: impl IntoIterator<Item = &'c Chunks>) -> Vec<String> {
        let used: HashSet<_> = used.into_iter().flat_map(|chunks| &chunks.0).map(|it| self.chunk_name(it)).collect();
        names.retain(|name| !used.contains(name));
        names
    }

    pub fn delete(&self, names: &[String]) -> cluster::Result<()> {
        self.cluster.try_each(names, |name| self.api().delete(name, Preconditions::default())).map(drop)
    }
}

/// The first 128 bits of the SHA-256, in hexadecimal.
pub(super) fn digest(bytes: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(bytes)[..16])
}

/// The bytes under one key of a Secret.
pub(super) fn data(secret: &Object, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.node["data"][key].as_str()?).ok()
}

/// Gzips what `write` writes.
pub(super) fn pack(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> Result<Vec<u8>> {
    let mut packer = io::BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(2)));
    let packed = write(&mut packer).and_then(|()| packer.into_inner()?.finish());
    packed.map_err(|error| Diagnostic::error(Code::Io, format!("cannot pack the release's record: {error}")))
}

pub(super) fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = GzDecoder::new(packed).take(MAX_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
    (u64::try_from(length).ok()? < MAX_UNPACKED_BYTES).then_some(bytes)
}

/// `fault` never quotes the record, which holds secrets.
pub(super) fn damaged(release: &ReleaseId, fault: impl std::fmt::Display) -> Diagnostic {
    let ReleaseId { namespace, name } = release;
    Diagnostic::error(Code::RecordDamaged, format!("the record of release {release} is damaged: {fault}")).help(
        format!(
            "restore its Secrets from a backup, or start a new record with `kubectl delete secret -n {namespace} \
         -l {NAME_LABEL}={name}` and an apply; that loses the history, but no object"
        ),
    )
}
