//! Random values. All are drawn from the host's seed, so that rendering again repeats them.

use data_encoding::{BASE64, HEXLOWER};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use super::Param::{Int, Str};
use super::{Call, Function, GoValue, Result, budget};

const SEEDING_STEPS: usize = 20;

pub static FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", &[Int], |call| text(call, u8::is_ascii_alphanumeric)),
    Function::new("randAlpha", &[Int], |call| text(call, u8::is_ascii_alphabetic)),
    Function::new("randNumeric", &[Int], |call| text(call, u8::is_ascii_digit)),
    Function::new("randAscii", &[Int], |call| text(call, |byte| !byte.is_ascii_control())),
    Function::new("randBytes", &[Int], |call| {
        let count = call.int(0).try_into().map_err(|_| call.error("needs a count that is not negative"))?;
        budget::check_size(count)?;
        call.spend(count / 16)?;
        let mut bytes = vec![0; count];
        generator(call).fill_bytes(&mut bytes);
        Ok(BASE64.encode(&bytes).into())
    }),
    Function::new("randInt", &[Int, Int], |call| {
        let range = Some(call.int(0)..call.int(1)).filter(|range| !range.is_empty());
        Ok(GoValue::int(
            generator(call).random_range(range.ok_or_else(|| call.error("needs a maximum above the minimum"))?),
        ))
    }),
    Function::new("shuffle", &[Str], |call| {
        call.spend(call.text(0).len())?;
        let mut characters = Vec::from_iter(call.text(0).chars());
        characters.shuffle(&mut generator(call));
        Ok(String::from_iter(characters).into())
    }),
    Function::new("uuidv4", &[], |call| {
        let mut bytes: [u8; 16] = generator(call).random();
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| HEXLOWER.encode(&bytes[group])).join("-").into())
    }),
];

/// Numbers the random calls, so that each gets its own seed. It counts per file, so that a change in one file does not
/// change the values in the others.
#[derive(Default)]
pub struct RandomCounter {
    file: String,
    count: u64,
}

impl RandomCounter {
    pub fn new(file: &str) -> Self {
        Self { file: file.to_owned(), count: 0 }
    }
}

/// A secret seed that no other random call of this render gets.
fn next_seed(call: &Call) -> Sha256 {
    call.mark_volatile();
    call.engine.budget.record(SEEDING_STEPS);
    let mut random_counter = call.engine.random_counter.borrow_mut();
    random_counter.count += 1;
    let file = Sha256::digest(&random_counter.file);
    Sha256::new()
        .chain_update(call.engine.host.seed())
        .chain_update(random_counter.count.to_le_bytes())
        .chain_update(file)
}

pub fn generator(call: &Call) -> StdRng {
    StdRng::from_seed(next_seed(call).finalize().into())
}

/// Something slow and random that is made from `inputs`. The host keeps it for the next render.
pub fn memoized(call: &Call, steps: usize, inputs: &[u8], make: &dyn Fn() -> Result<String>) -> Result<String> {
    call.spend(steps)?;
    let memoized_steps = &call.engine.memoized_steps;
    memoized_steps.set(memoized_steps.get() + steps);
    call.engine.host.memoize(next_seed(call).chain_update(inputs).finalize().into(), &|| {
        memoized_steps.set(memoized_steps.get() - steps);
        make()
    })
}

fn text(call: &Call, is_allowed: fn(&u8) -> bool) -> Result<GoValue> {
    let length = call.int(0).try_into().unwrap_or(0);
    budget::check_size(length)?;
    call.spend(length / 2)?;
    let (alphabet, mut generator) = (Vec::from_iter((0..0x80).filter(is_allowed)), generator(call));
    Ok(Vec::from_iter((0..length).filter_map(|_| alphabet.choose(&mut generator).copied())).into())
}
