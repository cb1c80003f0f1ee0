//! Seeded random number generation and hashing.

/// The generator for all random draws. Unlike `StdRng`, its output is stable across `rand` releases.
pub type SeededRng = rand::rngs::Xoshiro256PlusPlus;

/// Creates a generator for `seed`. Different values of `stream` give independent sequences.
pub fn create_rng(seed: u64, stream: u64) -> SeededRng {
    rand::SeedableRng::seed_from_u64(mix_hash(seed, stream))
}

/// Hashes `value` with `seed`. The result is stable across releases and platforms.
pub fn mix_hash(seed: u64, value: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&value.to_le_bytes(), seed)
}
