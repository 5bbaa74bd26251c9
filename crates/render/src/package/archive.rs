//! Unpacks and packs `.tgz` archives in memory. Nothing is written to disk, and a link can only lead to another entry.

use std::cell::Cell;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use tar::EntryType;

use super::files::{Files, PackageBudget};

/// The headers and padding of all of a package's archives: about 2 KiB for each file that it may have.
const MAX_OVERHEAD_BYTES: u64 = 40 << 20;
const LONGEST_PATH: usize = 1024;

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// The files below the archive's top directory.
pub fn unpack(bytes: &[u8], name: &str, budget: &mut PackageBudget) -> Result<Files> {
    let bytes_left = Cell::new(MAX_OVERHEAD_BYTES - budget.overhead_bytes);
    let read_error = |error: std::io::Error| {
        if bytes_left.get() == 0 {
            let message = format!("{name} holds more than {} MiB of headers and padding", MAX_OVERHEAD_BYTES >> 20);
            return Diagnostic::error(Code::Limit, message).help("make it with `plimsoll package`");
        }
        // The tar reader's message may quote raw bytes of a header after its first colon.
        let reason = error.to_string().split(':').next().unwrap_or_default().escape_default().to_string();
        Diagnostic::error(Code::InvalidArchive, format!("{name} is not a whole gzipped tar archive: {reason}"))
            .help("download it again, or make it with `plimsoll package`")
    };
    let mut archive = tar::Archive::new(LimitedReader { stream: MultiGzDecoder::new(bytes), bytes_left: &bytes_left });
    let (mut files, mut links) = (Files::new(name), Vec::new());
    for entry in archive.entries().map_err(read_error)? {
        let mut entry = entry.map_err(read_error)?;
        budget.charge(name, entry.size())?;
        // A sparse entry stores less than its size.
        bytes_left.set(bytes_left.get() + entry.header().entry_size().map_err(read_error)?.min(entry.size()));
        match classify(&entry, name)? {
            ArchiveEntry::Ignored => {}
            ArchiveEntry::Link { path, target } => links.push((path, target)),
            ArchiveEntry::File(path) => {
                let mut contents = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut contents).map_err(read_error)?;
                files.insert(path, contents);
            }
        }
    }
    // Reading to the end checks the checksum.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).map_err(read_error)?;
    budget.overhead_bytes = MAX_OVERHEAD_BYTES.saturating_sub(bytes_left.get());
    links.iter().try_for_each(|(link, target)| copy_link_target(&mut files, link, target, budget))?;
    Ok(files)
}

/// Fails after `bytes_left` bytes. Without it, the tar reader would hold a header of any length in memory.
struct LimitedReader<'a, R> {
    stream: R,
    bytes_left: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let left = self.bytes_left.get().checked_sub(length as u64);
        self.bytes_left.set(left.unwrap_or(0));
        left.map(|_| length).ok_or(std::io::ErrorKind::QuotaExceeded.into())
    }
}

/// Paths are relative to the top directory.
enum ArchiveEntry {
    File(String),
    Link { path: String, target: String },
    Ignored,
}

fn classify(entry: &tar::Entry<impl Read>, archive: &str) -> Result<ArchiveEntry> {
    let text = |bytes: &[u8]| match bytes.len() {
        ..=LONGEST_PATH => Ok(String::from_utf8_lossy(bytes).replace('\\', "/")),
        _ => Err(too_long(archive)),
    };
    let (kind, written) = (entry.header().entry_type(), text(&entry.path_bytes())?);
    let (directory, file) = written.rsplit_once('/').unwrap_or(("", &written));
    // macOS's tar adds a `._` file beside each one that has extended attributes.
    if matches!(kind, EntryType::Directory | EntryType::XGlobalHeader) || file.starts_with("._") {
        return Ok(ArchiveEntry::Ignored);
    }
    if !written.trim_start_matches("./").contains('/') {
        return Err(Diagnostic::error(
            Code::InvalidArchive,
            format!("{archive} holds {written:?} outside any directory"),
        )
        .help("archive the chart's directory itself, as `plimsoll package` does"));
    }
    let inside = |path: &str| {
        below_top(path).ok_or_else(|| {
            Diagnostic::error(Code::UnsafePath, format!("{archive} holds {written:?}, which leads outside the package"))
                .help("every entry and every link must stay below the archive's one top directory")
        })
    };
    let path = inside(&written)?;
    let target = entry.link_name_bytes().filter(|_| matches!(kind, EntryType::Symlink | EntryType::Link));
    let Some(target) = target.map(|target| text(&target)).transpose()? else { return Ok(ArchiveEntry::File(path)) };
    let is_relative = kind == EntryType::Symlink && !target.starts_with('/');
    Ok(ArchiveEntry::Link {
        path,
        target: inside(&if is_relative { format!("{directory}/{target}") } else { target })?,
    })
}

fn too_long(archive: &str) -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("{archive} holds a path of more than {LONGEST_PATH} bytes"))
}

/// Puts a copy of a file or a directory where a link to it is.
fn copy_link_target(files: &mut Files, link: &str, target: &str, budget: &mut PackageBudget) -> Result<()> {
    let below = files.subtree(target);
    let copies = below.iter().map(|(path, bytes)| (format!("{link}/{path}"), bytes.clone()));
    let copies: Vec<_> = copies.chain(files.get(target).map(|bytes| (link.into(), bytes.clone()))).collect();
    if copies.is_empty() {
        return Err(Diagnostic::error(
            Code::InvalidArchive,
            format!("{} holds {link:?}, a link to no file", files.root()),
        )
        .help("make the archive with `plimsoll package`, which replaces links with files"));
    }
    for (path, bytes) in copies {
        if path.len() > LONGEST_PATH {
            return Err(too_long(files.root()));
        }
        budget.charge(files.root(), bytes.len() as u64)?;
        files.insert(path, bytes);
    }
    Ok(())
}

/// The cleaned path without its first directory, unless it leaves that directory.
fn below_top(path: &str) -> Option<String> {
    let mut parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    parts.next().filter(|top| *top != ".." && !top.ends_with(':') && !path.starts_with('/'))?;
    let mut clean = Vec::new();
    for part in parts {
        match part {
            ".." => drop(clean.pop()?),
            _ => clean.push(part),
        }
    }
    Some(clean.join("/")).filter(|path| !path.is_empty())
}

/// Archives the files below the directory `top`. The same files always give the same bytes.
pub fn pack(files: &Files, top: &str) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default()));
    for (path, bytes) in files.iter() {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("{top}/{path}"), &bytes[..])?;
    }
    archive.into_inner()?.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Entries are a path and either `-> target` or the contents. Paths go in unchecked.
    fn archive(entries: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, contents) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            let data = contents.strip_prefix("-> ").map_or(*contents, |target| {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name_literal(target).unwrap();
                ""
            });
            header.set_size(data.len() as u64);
            header.set_cksum();
            archive.append(&header, data.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    fn code(bytes: &[u8]) -> &'static str {
        unpack(bytes, "c.tgz", &mut PackageBudget::default()).unwrap_err().code.name()
    }

    #[test]
    fn nothing_leads_outside() {
        for entry in [
            ("c/../../x", ""),
            ("/c/x", ""),
            ("../c/x", ""),
            ("c\\..\\..\\x", ""),
            ("c/x", "-> ../../y"),
            ("c/x", "-> /y/z"),
        ] {
            assert_eq!(code(&archive(&[entry])), "unsafe-path", "{entry:?}");
        }
    }

    #[test]
    fn links_inside_become_copies() {
        let bytes = archive(&[("./c/a/b", "text"), ("./c/d/file", "-> ../a/b"), ("./c/dir", "-> a"), ("./._c", "")]);
        let files = unpack(&bytes, "c.tgz", &mut PackageBudget::default()).unwrap();
        assert_eq!(files.paths().collect::<Vec<_>>(), ["a/b", "d/file", "dir/b"]);
        assert!(files.iter().all(|(_, bytes)| &bytes[..] == b"text"));
    }

    #[test]
    fn a_cut_archive_is_refused_wherever_it_ends() {
        let bytes = pack(&Files::of(&[("Chart.yaml", "name: c"), ("values.yaml", "a: 1")]), "c").unwrap();
        for end in 2..bytes.len() {
            assert_eq!(code(&bytes[..end]), "invalid-archive", "{end}");
        }
    }

    #[test]
    fn a_huge_entry_is_refused_before_it_is_read() {
        let mut header = tar::Header::new_gnu();
        header.set_path("c/big").unwrap();
        header.set_size(1 << 40);
        header.set_cksum();
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut encoder, header.as_bytes()).unwrap();
        assert_eq!(code(&encoder.finish().unwrap()), "limit");
    }
}
