//! Private keys, in the PEM forms that Sprig writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use crypto_primes::hazmat::{SetBits, SmallFactorsSieveFactory};
use crypto_primes::{Flavor, is_prime, sieve_and_find};
use num_bigint::BigUint;
use pem::{EncodeConfig, LineEnding, Pem};
use rand::Rng;
use rcgen::KeyPair;
use rsa::BoxedUint;
use rsa::pkcs1::EncodeRsaPrivateKey;
use yasna::Tag;
use yasna::models::ObjectIdentifier;

const RSA: &str = "RSA PRIVATE KEY";
const ELLIPTIC: &str = "EC PRIVATE KEY";
const PKCS8: &str = "PRIVATE KEY";

const RSA_OID: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const ELLIPTIC_OID: &[u64] = &[1, 2, 840, 10045, 2, 1];
const P256_OID: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const P384_OID: &[u64] = &[1, 3, 132, 0, 34];
const ED25519_OID: &[u64] = &[1, 3, 101, 112];
const RSA_EXPONENT: u64 = 65537;

pub fn pem(label: &str, der: impl Into<Vec<u8>>) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

pub fn rsa(bits: u32) -> Option<String> {
    // One pair in about 33,000 does not suit the exponent.
    let key = (0..4).find_map(|_| {
        let [p, q] = two_primes(bits / 2)?;
        rsa::PrivateKey::from_p_q(p, q, RSA_EXPONENT.into()).ok()
    })?;
    Some(pem(RSA, key.to_pkcs1_der().ok()?.as_bytes()))
}

/// The search takes most of a render's time, so two threads share it.
fn two_primes(bits: u32) -> Option<[BoxedUint; 2]> {
    let (sender, found) = mpsc::channel();
    let is_done = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for sender in [sender.clone(), sender] {
            // If neither thread starts, the channel closes and there is no key.
            _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                while let Some(prime) = prime(bits, is_done) {
                    _ = sender.send(prime);
                }
            });
        }
        let primes = found.recv().ok().zip(found.recv().ok());
        is_done.store(true, Ordering::Relaxed);
        primes.map(Into::into)
    })
}

fn prime(bits: u32, is_done: &AtomicBool) -> Option<BoxedUint> {
    let is_done = || is_done.load(Ordering::Relaxed);
    let sieve = SmallFactorsSieveFactory::new(Flavor::Any, bits, SetBits::TwoMsb).ok()?;
    let found = sieve_and_find(&mut rand::rng(), sieve, |_, candidate| is_done() || is_prime(Flavor::Any, candidate));
    found.ok()?.filter(|_| !is_done())
}

pub fn ecdsa() -> Option<String> {
    normalise(&KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).ok()?.serialize_pem())
}

pub fn ed25519() -> Option<String> {
    let seed: [u8; 32] = rand::random();
    Some(pem(PKCS8, pkcs8(ED25519_OID, None, &yasna::construct_der(|writer| writer.write_bytes(&seed)))))
}

/// A 2048-bit modulus with a 256-bit subgroup.
pub fn dsa() -> Option<String> {
    let random = |bits: u64| {
        let mut bytes = vec![0; bits as usize / 8];
        rand::rng().fill_bytes(&mut bytes);
        BigUint::from_bytes_be(&bytes) | BigUint::from(1u8) << (bits - 1)
    };
    let q = BigUint::from_bytes_be(&prime(256, &AtomicBool::new(false))?.to_be_bytes());
    let p = std::iter::repeat_with(|| random(2048) / (&q * 2u8) * &q * 2u8 + 1u8).find(|p| {
        let is_sieved = p.bits() == 2048 && (3..2000u32).step_by(2).all(|factor| p % factor != BigUint::ZERO);
        is_sieved && BoxedUint::from_be_slice(&p.to_bytes_be(), 2048).is_ok_and(|p| is_prime(Flavor::Any, &p))
    })?;
    let g = (2u32..).map(|base| BigUint::from(base).modpow(&((&p - 1u8) / &q), &p)).find(|g| g.bits() > 1)?;
    let x = random(384) % (&q - 1u8) + 1u8;
    let y = g.modpow(&x, &p);
    let der = yasna::construct_der(|writer| {
        writer.write_sequence(|sequence| {
            for number in [&BigUint::ZERO, &p, &q, &g, &y, &x] {
                sequence.next().write_bigint_bytes(&number.to_bytes_be(), true);
            }
        });
    });
    Some(pem("DSA PRIVATE KEY", der))
}

/// An RSA, ECDSA or Ed25519 key in any of its usual PEM forms, ready to sign with.
pub fn signer(text: &str) -> Option<KeyPair> {
    let block = pem::parse(text).ok()?;
    let wrapped = match block.tag() {
        PKCS8 => vec![block.into_contents()],
        RSA => vec![pkcs8(RSA_OID, None, block.contents())],
        ELLIPTIC => [P256_OID, P384_OID].map(|curve| pkcs8(ELLIPTIC_OID, Some(curve), block.contents())).into(),
        _ => return None,
    };
    wrapped.into_iter().find_map(|der| KeyPair::try_from(der).ok())
}

/// The key as Sprig writes it: PKCS #1 for RSA, SEC 1 for ECDSA, and otherwise PKCS #8.
pub fn normalise(text: &str) -> Option<String> {
    let key = signer(text)?;
    let inner = rsa::pkcs8::PrivateKeyInfoRef::try_from(key.serialized_der()).ok()?.private_key.as_bytes();
    let curve = match key.algorithm() {
        algorithm if algorithm == &rcgen::PKCS_ED25519 => return Some(pem(PKCS8, pkcs8(ED25519_OID, None, inner))),
        algorithm if algorithm == &rcgen::PKCS_ECDSA_P256_SHA256 => P256_OID,
        algorithm if algorithm == &rcgen::PKCS_ECDSA_P384_SHA384 => P384_OID,
        _ => return Some(pem(RSA, inner)),
    };
    let parts = yasna::parse_der(inner, |reader| reader.collect_sequence_of(|part| part.read_der())).ok()?;
    let [version, secret, .., public] = parts.as_slice() else { return None };
    let named = yasna::construct_der(|writer| {
        writer.write_sequence(|sequence| {
            sequence.next().write_der(version);
            sequence.next().write_der(secret);
            sequence
                .next()
                .write_tagged(Tag::context(0), |writer| writer.write_oid(&ObjectIdentifier::from_slice(curve)));
            sequence.next().write_der(public);
        });
    });
    Some(pem(ELLIPTIC, named))
}

fn pkcs8(algorithm: &[u64], curve: Option<&[u64]>, key: &[u8]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|info| {
            info.next().write_u8(0);
            info.next().write_sequence(|identifier| {
                identifier.next().write_oid(&ObjectIdentifier::from_slice(algorithm));
                match curve {
                    Some(curve) => identifier.next().write_oid(&ObjectIdentifier::from_slice(curve)),
                    None if algorithm == RSA_OID => identifier.next().write_null(),
                    None => {}
                }
            });
            info.next().write_bytes(key);
        });
    })
}
