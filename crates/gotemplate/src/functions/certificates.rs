//! X.509 certificates, and the functions that make keys.

use std::time::Duration;

use plimsoll_core::diagnostic::Diagnostic;
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyUsagePurpose, SanType,
};

use super::Param::{Int, List, Str as Text, Struct as Of};
use super::{Call, Function, GoStruct, GoType, GoValue, Result, Str, encoding, format, keys, random, time};

/// What a 2048-bit RSA key, a 4096-bit one or a DSA key, and a signature cost.
const KEY_STEPS: usize = 300_000;
const LARGE_KEY_STEPS: usize = 4_000_000;
const SIGNING_STEPS: usize = 30_000;

const BASIC_CONSTRAINTS_OID: &[u64] = &[2, 5, 29, 19];
const EMPTY_SEQUENCE: [u8; 2] = [0x30, 0];

static CERTIFICATE: GoType = GoType::named("sprig.certificate");

pub static FUNCTIONS: &[Function] = &[
    Function::new("genPrivateKey", &[Text], |call| match call.text(0) {
        "" | "rsa" => Ok(new_key(call, LARGE_KEY_STEPS, || keys::rsa(4096))?.into()),
        "dsa" => Ok(new_key(call, LARGE_KEY_STEPS, keys::dsa)?.into()),
        "ecdsa" => Ok(new_key(call, SIGNING_STEPS, keys::ecdsa)?.into()),
        "ed25519" => Ok(new_key(call, SIGNING_STEPS, keys::ed25519)?.into()),
        other => Ok(format!("Unknown type {other}").into()),
    }),
    Function::new("genCA", &[Text, Int], |call| issue(call, Role::Authority, None)),
    Function::new("genCAWithKey", &[Text, Int, Text], |call| issue(call, Role::Authority, Some(call.text(2)))),
    Function::new("genSelfSignedCert", &[Text, List, List, Int], |call| issue(call, Role::SelfSigned, None)),
    Function::new("genSelfSignedCertWithKey", &[Text, List, List, Int, Text], |call| {
        issue(call, Role::SelfSigned, Some(call.text(4)))
    }),
    Function::new("genSignedCert", &[Text, List, List, Int, Of(&CERTIFICATE)], |call| issue(call, Role::Signed, None)),
    Function::new("genSignedCertWithKey", &[Text, List, List, Int, Of(&CERTIFICATE), Text], |call| {
        issue(call, Role::Signed, Some(call.text(5)))
    }),
    Function::new("buildCustomCert", &[Text, Text], |call| {
        call.spend(SIGNING_STEPS)?;
        let decode = |index| {
            encoding::decode_base64(call.bytes(index))
                .map(Str::from)
                .map_err(|_| call.error("needs PEM text in base64"))
        };
        let (certificate, key) = (decode(0)?, decode(1)?);
        issuer(call, &certificate, &key).map(|_| pair(certificate, key))
    }),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Authority,
    SelfSigned,
    Signed,
}

fn pair(certificate: Str, key: Str) -> GoValue {
    GoStruct::new(&CERTIFICATE, [("Cert", "", certificate.into()), ("Key", "", key.into())]).into()
}

fn new_key(call: &Call, steps: usize, make: fn() -> Option<String>) -> Result<String> {
    let kind = if call.function.name == "genPrivateKey" { call.bytes(0) } else { b"certificate" };
    random::memoized(call, steps, kind, &|| make().ok_or_else(|| call.error("cannot generate a key")))
}

fn bad_key(call: &Call) -> Diagnostic {
    call.error("cannot use this private key")
        .help("give it as PEM: RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")
}

fn issuer(call: &Call, certificate: &str, key: &str) -> Result<Issuer<'static, rcgen::KeyPair>> {
    let key = keys::signer(key).ok_or_else(|| bad_key(call))?;
    Issuer::from_ca_cert_pem(certificate, key)
        .map_err(|_| call.error("cannot read the certificate").help("give it as PEM"))
}

fn issue(call: &Call, role: Role, key: Option<&str>) -> Result<GoValue> {
    call.spend(SIGNING_STEPS)?;
    let params = params(call, role)?;
    let key = match key {
        Some(key) => keys::normalise(key).ok_or_else(|| bad_key(call))?,
        None => new_key(call, KEY_STEPS, || keys::rsa(2048))?,
    };
    let arguments = super::GoList::from_iter(call.arguments.iter().cloned().chain([key.as_str().into()])).into();
    let certificate = random::memoized(call, 0, format::plain(call.bounded(&arguments)?).bytes(), &|| {
        let signer = keys::signer(&key).ok_or_else(|| bad_key(call))?;
        let signed = if role == Role::Signed {
            let part = |name| call.stringify(&call.value(4).get(name).unwrap_or_default());
            params.signed_by(&signer, &issuer(call, &part("Cert")?, &part("Key")?)?)
        } else {
            params.self_signed(&signer)
        };
        Ok(keys::pem("CERTIFICATE", signed.map_err(|_| call.error("cannot sign the certificate"))?.der().as_ref()))
    })?;
    Ok(pair(certificate.into(), key.into()))
}

fn params(call: &Call, role: Role) -> Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    if !call.text(0).is_empty() {
        params.distinguished_name.push(DnType::CommonName, call.text(0));
    }
    params.serial_number = Some(rand::random::<[u8; 16]>().to_vec().into());
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params.use_authority_key_identifier_extension = role == Role::Signed;
    if role == Role::Authority {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    } else {
        // `IsCa::ExplicitNoCa` would add a key identifier, which Go gives only to an authority.
        let mut not_an_authority = CustomExtension::from_oid_content(BASIC_CONSTRAINTS_OID, EMPTY_SEQUENCE.into());
        not_an_authority.set_criticality(true);
        params.custom_extensions.push(not_an_authority);
        let mut names = alternative_names(call, 2, "ASCII names", |name| name.try_into().ok().map(SanType::DnsName))?;
        names.extend(alternative_names(call, 1, "IP addresses", |address| {
            address.parse().ok().map(SanType::IpAddress)
        })?);
        params.subject_alt_names = names;
    }

    // Past Go's longest duration, Helm's dates wrap around.
    const MOST_DAYS: u64 = 106_751;
    let days = call.int(if role == Role::Authority { 1 } else { 3 });
    if days.unsigned_abs() > MOST_DAYS {
        return Err(call.error(format!("takes at most {MOST_DAYS} days")));
    }
    let lifetime = Duration::from_secs(days.unsigned_abs() * 24 * 60 * 60);
    params.not_before = rcgen::date_time_ymd(1970, 1, 1) + time::now(call).as_duration().unsigned_abs();
    params.not_after = if days < 0 { params.not_before - lifetime } else { params.not_before + lifetime };
    Ok(params)
}

fn alternative_names(
    call: &Call,
    index: usize,
    wanted: &str,
    read: fn(&str) -> Option<SanType>,
) -> Result<Vec<SanType>> {
    let read = |item: &GoValue| {
        item.as_str().and_then(|text| read(text)).ok_or_else(|| call.error(format!("needs a list of {wanted}")))
    };
    call.bounded(call.value(index))?;
    call.list(index)?.iter().map(read).collect()
}
