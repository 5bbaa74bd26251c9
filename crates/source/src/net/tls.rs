//! Takes the certificates that Go takes. `openssl` makes two kinds by default that rustls alone refuses.

use std::sync::{Arc, OnceLock};

use rustls::InconsistentKeys::KeyMismatch;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Which server certificates to accept.
#[derive(Clone, Debug)]
pub struct Trust {
    pub authorities: Option<Authorities>,
    /// Those that the operating system trusts, which are loaded only if they are needed.
    pub system: bool,
    /// Every server.
    pub insecure: bool,
}

impl Trust {
    /// As in a kubeconfig, where an authority replaces the system's.
    pub fn only_or_system(authorities: Option<Authorities>) -> Self {
        Self { system: authorities.is_none(), authorities, insecure: false }
    }

    /// For hyper, or for reqwest's `tls_backend_preconfigured`.
    pub fn client_config(self, identity: Option<&ClientIdentity>) -> ClientConfig {
        let verifier = Verifier { trust: self, system: OnceLock::new(), provider: provider() };
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.expect("ring has ciphers for TLS 1.2 and 1.3");
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.0.clone()))),
            None => builder.with_no_client_auth(),
        }
    }
}

/// Certificate authorities. A server is accepted if one of them signed its certificate, or if it presents one of them
/// as its own, which is what `openssl req -x509` makes.
#[derive(Clone, Debug)]
pub struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Authorities {
    /// `None` if there is no certificate in it. What else it holds is skipped.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Some(Self {
            certificates,
            chains: WebPkiServerVerifier::builder_with_provider(store.into(), provider()).build().ok()?,
        })
    }
}

/// A client's certificate, and its key.
#[derive(Clone, Debug)]
pub struct ClientIdentity(Arc<CertifiedKey>);

impl ClientIdentity {
    /// One text may be given as both. The error never quotes either.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, &'static str> {
        // Unparsed, since rustls cannot read the X.509 version 1 that `openssl x509 -req` signs.
        let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate).flatten().collect();
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client's key is not an unencrypted PEM key")?;
        let key = provider().key_provider.load_private_key(key);
        let key = key.map_err(|_| "the client's key is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")?;
        let identity = CertifiedKey::new(chain, key);
        match identity.keys_match() {
            Err(Error::NoCertificatesPresented) => Err("the client's certificate is not a PEM certificate"),
            Err(Error::InconsistentKeys(KeyMismatch)) => Err("the client's key is not that of its certificate"),
            _ => Ok(Self(Arc::new(identity))),
        }
    }
}

impl PartialEq for ClientIdentity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

/// X25519 comes first, as in kubectl: P-384 makes each connection much slower.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
pub fn provider() -> Arc<CryptoProvider> {
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP384R1, ring::kx_group::SECP256R1];
    Arc::new(CryptoProvider { kx_groups, ..ring::default_provider() })
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    /// `None` in a bare container, which has no certificates.
    system: OnceLock<Option<rustls_platform_verifier::Verifier>>,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    fn system(&self) -> Option<&rustls_platform_verifier::Verifier> {
        let load = || rustls_platform_verifier::Verifier::new(Arc::clone(&self.provider)).ok();
        self.trust.system.then(|| self.system.get_or_init(load).as_ref())?
    }
}

/// Whether no chain leads to the certificate. Its dates have been checked by then, and its name has not.
fn lacks_a_chain(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trust.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let mut verdict = Err(CertificateError::UnknownIssuer.into());
        if let Some(Authorities { certificates, chains }) = &self.trust.authorities {
            verdict = chains.verify_server_cert(shown, intermediates, name, ocsp, now);
            if verdict.as_ref().is_err_and(lacks_a_chain) && certificates.contains(shown) {
                return verify_server_name(&shown.try_into()?, name).map(|()| ServerCertVerified::assertion());
            }
        }
        if verdict.as_ref().is_err_and(lacks_a_chain)
            && let Some(system) = self.system()
        {
            verdict = system.verify_server_cert(shown, intermediates, name, ocsp, now);
        }
        verdict.map_err(|error| if lacks_a_chain(&error) { CertificateError::UnknownIssuer.into() } else { error })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
