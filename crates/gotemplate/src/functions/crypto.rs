//! Password hashes, derived passwords and AES.

use aes::Aes256;
use aes::cipher::block_padding::{NoPadding, Pkcs7};
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use data_encoding::BASE64;
use rand::RngExt;
use ring::hmac;
use sha2::{Digest, Sha256};

use super::Param::{Integer, Str};
use super::{Call, Function, GoValue, Result, encoding, random, types};

/// Hashes that are slow on purpose.
const HASHING_STEPS: usize = 500_000;
const BCRYPT_COST: u32 = 10;
const LONGEST_BCRYPT_PASSWORD: usize = 72;
const AES_BLOCK: usize = 16;

pub static FUNCTIONS: &[Function] = &[
    Function::new("bcrypt", &[Str], |call| Ok(hash(call, call.bytes(0))?.into())),
    Function::new("htpasswd", &[Str, Str], |call| match call.text(0) {
        user if user.contains(':') => Ok(format!("invalid username: {user}").into()),
        user => Ok(format!("{user}:{}", hash(call, call.bytes(1))?).into()),
    }),
    Function::new("derivePassword", &[Integer(&types::UINT32), Str, Str, Str, Str], derive_password),
    Function::new("encryptAES", &[Str, Str], encrypt),
    Function::new("decryptAES", &[Str, Str], decrypt),
];

fn hash(call: &Call, password: &[u8]) -> Result<String> {
    if password.len() > LONGEST_BCRYPT_PASSWORD {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    random::memoized(call, HASHING_STEPS, password, &|| {
        let hash = bcrypt::hash_with_salt(password, BCRYPT_COST, rand::random())
            .map_err(|_| call.error("cannot hash this password"))?;
        Ok(hash.format_for_version(bcrypt::Version::TwoA))
    })
}

/// The Master Password algorithm: `derivePassword COUNTER TYPE PASSWORD USER SITE`.
fn derive_password(call: &Call) -> Result<GoValue> {
    let shapes = match call.text(1) {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        other => return Ok(format!("cannot find password template {other}").into()),
    };
    call.spend(2 * HASHING_STEPS)?;
    let scoped = |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let (salt, failed) = (scoped(call.bytes(3)), || call.error("cannot derive a key"));
    // The key is what takes time, and it is the same for all sites of one user.
    let inputs = Sha256::new().chain_update(&salt).chain_update(call.bytes(2));
    let key = call.engine.host.memoize(inputs.finalize().into(), &|| {
        let (mut key, params) = ([0; 64], scrypt::Params::new(15, 8, 2).map_err(|_| failed())?);
        scrypt::scrypt(call.bytes(2), &salt, &params, &mut key).map_err(|_| failed())?;
        Ok(BASE64.encode(&key))
    })?;
    let key = BASE64.decode(key.as_bytes()).map_err(|_| failed())?;
    let site = [scoped(call.bytes(4)), (call.int(0) as u32).to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);
    let (shapes, seed) = (Vec::from_iter(shapes.split(' ')), seed.as_ref());
    let password = shapes[usize::from(seed[0]) % shapes.len()].bytes().zip(&seed[1..]).map(|(class, byte)| {
        let alphabet: &[u8] = match class {
            b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
            b'c' => b"bcdfghjklmnpqrstvwxyz",
            b'v' => b"aeiou",
            b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
            b'n' => b"0123456789",
            b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
            _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
        };
        alphabet[usize::from(*byte) % alphabet.len()]
    });
    Ok(Vec::from_iter(password).into())
}

/// Sprig's key is the password itself, cut or filled with zeros.
fn aes_key(call: &Call) -> [u8; 32] {
    let password = call.bytes(0);
    std::array::from_fn(|index| password.get(index).copied().unwrap_or(0))
}

fn encrypt(call: &Call) -> Result<GoValue> {
    if call.bytes(1).is_empty() {
        return Ok("".into());
    }
    let iv: [u8; AES_BLOCK] = random::generator(call).random();
    let encrypted =
        cbc::Encryptor::<Aes256>::new(&aes_key(call).into(), &iv.into()).encrypt_padded_vec::<Pkcs7>(call.bytes(1));
    Ok(BASE64.encode(&[&iv[..], &encrypted].concat()).into())
}

fn decrypt(call: &Call) -> Result<GoValue> {
    if call.bytes(1).is_empty() {
        return Ok("".into());
    }
    let decrypted = encoding::decode_base64(call.bytes(1)).ok().and_then(|bytes| {
        let (iv, blocks) = bytes.split_first_chunk::<AES_BLOCK>()?;
        let decryptor = cbc::Decryptor::<Aes256>::new(&aes_key(call).into(), &(*iv).into());
        let mut text = decryptor.decrypt_padded_vec::<NoPadding>(blocks).ok()?;
        text.truncate(text.len().checked_sub((*text.last()?).into())?);
        Some(text)
    });
    decrypted.map(GoValue::from).ok_or_else(|| {
        call.error("cannot decrypt this").help("check the password, and that `encryptAES` made the text")
    })
}
