//! Names a helmfile's project, since it has no name of its own.
//!
//! `--prune-releases` deletes what was applied under the name. So it must be the same in every checkout of one
//! helmfile, and differ for any other.

use std::path::{Path, PathBuf};

use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::Digest;

use super::{HelmfileRequest, files};

pub fn project_name(request: &HelmfileRequest<'_>) -> String {
    let file = files::main_file(request.path, request.vfs);
    let file = request.vfs.canonicalize(&file).unwrap_or(file);
    let in_repository = || {
        let top = file.ancestors().find(|directory| request.vfs.exists(&directory.join(".git")))?;
        Some(format!("{}\n{}", git_origin(top, request.vfs)?, file.strip_prefix(top).ok()?.display()))
    };
    let place = in_repository().unwrap_or_else(|| file.display().to_string());
    // One helmfile is often applied to several namespaces.
    let identity = format!("{}\n{}", place.trim_end_matches(".gotmpl"), request.namespace.unwrap_or_default());
    format!("helmfile-{}", Digest::of(identity).short(16))
}

/// The host and the path of the remote `origin`, which are the same over SSH and HTTPS.
pub fn git_origin(top: &Path, vfs: &dyn Vfs) -> Option<String> {
    let read = |path: PathBuf| Some(vfs.source(&path).ok()?.text().trim().to_owned());
    let mut git = top.join(".git");
    if !vfs.is_directory(&git) {
        // A worktree or a submodule.
        git = top.join(read(git)?.strip_prefix("gitdir: ")?);
        git = git.join(read(git.join("commondir")).unwrap_or_default());
    }
    let config = read(git.join("config"))?;
    let section = config.lines().map(str::trim).skip_while(|line| *line != "[remote \"origin\"]").skip(1);
    let mut settings = section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    repository_address(settings.find(|(key, _)| key.trim() == "url")?.1.trim())
}

pub fn repository_address(url: &str) -> Option<String> {
    let address = url.rsplit("://").next()?.rsplit('@').next()?;
    Some(address.trim_end_matches('/').trim_end_matches(".git").replace(':', "/"))
}
