//! Takes the certificates that kubectl takes. `openssl` makes two kinds by default that rustls alone refuses.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::client::ConfigExt;
use rustls::InconsistentKeys::KeyMismatch;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use secrecy::ExposeSecret;
use tower::BoxError;

/// Takes the client's certificate out of `config`.
pub(super) fn settings(config: &mut Config) -> Result<ClientConfig, BoxError> {
    let user = &mut config.auth_info;
    let chain = pem(user.client_certificate_data.take().as_deref(), user.client_certificate.take())?;
    let key = pem(user.client_key_data.take().as_ref().map(ExposeSecret::expose_secret), user.client_key.take())?;
    let mut tls = config.rustls_client_config()?;

    if let Some(chain) = chain {
        // Unparsed, since rustls cannot read the X.509 version 1 that `openssl x509 -req` signs.
        let chain = CertificateDer::pem_slice_iter(&chain).collect::<Result<Vec<_>, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(&key.ok_or("the client certificate has no key")?)?;
        let identity = CertifiedKey::new(chain, tls.crypto_provider().key_provider.load_private_key(key)?);
        if let Err(Error::InconsistentKeys(KeyMismatch) | Error::NoCertificatesPresented) = identity.keys_match() {
            return Err("the client's key is not that of its certificate".into());
        }
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    if let Some(roots) = config.root_cert.clone().filter(|_| !config.accept_invalid_certs) {
        let authorities = Authorities::new(roots.into_iter().map(CertificateDer::from).collect(), &tls)?;
        tls.dangerous().set_certificate_verifier(Arc::new(authorities));
    }
    Ok(tls)
}

/// A kubeconfig holds PEM either inline, as base64, or in a file.
fn pem(inline: Option<&str>, file: Option<String>) -> Result<Option<Vec<u8>>, BoxError> {
    Ok(match (inline.filter(|text| !text.is_empty()), file.filter(|path| !path.is_empty())) {
        (Some(encoded), _) => Some(BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>())?),
        (None, Some(path)) => Some(std::fs::read(&path).map_err(|error| format!("{path}: {error}"))?),
        (None, None) => None,
    })
}

/// Trusts what the kubeconfig's authorities signed, and a server that shows one of their own certificates, as
/// `openssl req -x509` leads to.
#[derive(Debug)]
struct Authorities {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Authorities {
    fn new(roots: Vec<CertificateDer<'static>>, tls: &ClientConfig) -> Result<Self, BoxError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let provider = Arc::clone(tls.crypto_provider());
        Ok(Self { roots, chains: WebPkiServerVerifier::builder_with_provider(store.into(), provider).build()? })
    }
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // The dates have been checked by then, and the name has not.
            Err(error) if self.roots.contains(shown) && error.to_string().contains("CaUsedAsEndEntity") => {
                verify_server_name(&shown.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
