//! The requests that a push adds.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_render::package::Digest;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, StatusCode, Url};

use super::{MAX_JSON_BYTES, Registry, stated_digest};
use crate::http;
use crate::oci::artifact::MANIFEST;

impl Registry<'_> {
    /// Asks for tokens that may write too.
    pub fn for_pushing(self) -> Self {
        Self { is_pushing: true, ..self }
    }

    /// Sends nothing if the repository has it already.
    pub fn put_blob(&mut self, digest: &Digest, bytes: &[u8]) -> Result<()> {
        if self.send_as(&Method::HEAD, &self.url(&format!("blobs/{digest}"))?, &|it| it)?.status() == StatusCode::OK {
            return Ok(());
        }
        let start = self.url("blobs/uploads/")?;
        let started = self.send_as(&Method::POST, &start, &|request| request.header(CONTENT_LENGTH, 0))?;
        let started = self.expect_status(StatusCode::ACCEPTED, started, &start)?;
        let location = started.headers().get(LOCATION).and_then(|it| started.url().join(it.to_str().ok()?).ok());
        let refused = |reason: &str| Diagnostic::error(Code::Upload, format!("{} {reason}", self.host));
        let mut url = location.ok_or_else(|| refused("gave no address to upload to"))?;
        if url.scheme() != "https" && !self.options.plain_http {
            return Err(refused("wants the upload without TLS")
                .help("the proxy in front of the registry has to send it X-Forwarded-Proto"));
        }
        url.query_pairs_mut().append_pair("digest", &digest.to_string());
        self.put(&url, "application/octet-stream", bytes)
    }

    /// A tag cannot hold `+`, so Helm writes `_`.
    pub fn put_manifest(&mut self, version: &str, manifest: &[u8]) -> Result<()> {
        self.put(&self.url(&format!("manifests/{}", version.replace('+', "_")))?, MANIFEST, manifest)
    }

    fn put(&mut self, url: &Url, media_type: &str, bytes: &[u8]) -> Result<()> {
        let with_body = |request: RequestBuilder| request.header(CONTENT_TYPE, media_type).body(bytes.to_vec());
        let response = self.send_as(&Method::PUT, url, &with_body)?;
        let stored = stated_digest(&self.expect_status(StatusCode::CREATED, response, url)?);
        stored.map_or(Ok(()), |digest| digest.verify(bytes, &format!("what {} stored", self.host)))
    }

    /// Any other success is no upload: it may be a login page, to which a redirect has led.
    fn expect_status(&self, status: StatusCode, response: Response, url: &Url) -> Result<Response> {
        let answered = response.status();
        if answered == status {
            return Ok(response);
        }
        let mut error = self.body(response, url, MAX_JSON_BYTES).err().unwrap_or_else(|| {
            let message = format!("{} answered {answered}, where a registry answers {status}", http::shown(url));
            Diagnostic::error(Code::Upload, message).help("check the registry's address")
        });
        if matches!(error.code, Code::Download | Code::PackageNotFound) {
            error.code = Code::Upload;
        }
        Err(error)
    }
}
