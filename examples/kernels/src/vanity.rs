//! A search for a message whose SHA-256 hash starts with given bits.

use cancel_device::{Cancel, cancellable, finish, grid_stride, handle, progress};
use kernel_prelude::kernel;

/// How many nonces one launch tries. That would take years, so a match or a cancel ends it.
pub const NONCES: u64 = 1 << 56;

/// Writes nonces from `first` on over the start of a padded `message`, as 16 hexadecimal digits.
/// Finishes with one for which the hash's first 64 bits, under `mask`, are `wanted`.
///
/// # Safety
/// It has no conditions.
#[cancellable(result = u64)]
#[kernel]
pub unsafe fn vanity(message: [u32; 16], first: u64, wanted: u64, mask: u64) {
    try_nonces(handle!(), message, first, |hash| hash & mask == wanted);
}

/// A helper polls, reports and finishes through the handle that its kernel lends it.
#[cancellable]
fn try_nonces(cancel: Cancel<u64>, mut message: [u32; 16], first: u64, fits: impl Fn(u64) -> bool) {
    const BATCH: u64 = 4096;
    for offset in grid_stride(NONCES as usize) {
        let nonce = first + offset as u64;
        message[..4].copy_from_slice(&[48, 32, 16, 0].map(|shift| hex((nonce >> shift) as u16)));
        if fits(sha256(message)) {
            finish!(nonce);
        }
        if nonce % BATCH == BATCH - 1 {
            progress!(BATCH);
        }
    }
}

#[inline(always)]
fn hex(value: u16) -> u32 {
    u32::from_be_bytes(
        [12, 8, 4, 0].map(|shift| match (value >> shift) as u8 & 15 {
            digit @ ..10 => b'0' + digit,
            digit => b'a' + digit - 10,
        }),
    )
}

/// The first 64 bits of the hash of one padded block, after FIPS 180-4.
#[inline(always)]
fn sha256(mut w: [u32; 16]) -> u64 {
    const START: [u32; 8] = root_fractions(2);
    const K: [u32; 64] = root_fractions(3);
    let sum = |terms: &[u32]| terms.iter().fold(0, |sum: u32, &x| sum.wrapping_add(x));
    let mix = |x: u32, i, j| x.rotate_right(i) ^ x.rotate_right(j);
    let mut state = START;
    for sixteen in K.as_chunks::<16>().0 {
        for (i, &k) in sixteen.iter().enumerate() {
            let [a, b, c, d, e, f, g, h] = state;
            let (choice, majority) = (e & f ^ !e & g, a & b ^ a & c ^ b & c);
            let t1 = sum(&[h, mix(e, 6, 11) ^ e.rotate_right(25), choice, k, w[i]]);
            let t2 = sum(&[mix(a, 2, 13) ^ a.rotate_right(22), majority]);
            state = [sum(&[t1, t2]), a, b, c, sum(&[d, t1]), e, f, g];
            let [x, y, z] = [1, 9, 14].map(|ahead| w[(i + ahead) % 16]);
            w[i] = sum(&[w[i], mix(x, 7, 18) ^ x >> 3, y, mix(z, 17, 19) ^ z >> 10]);
        }
    }
    u64::from(sum(&[START[0], state[0]])) << 32 | u64::from(sum(&[START[1], state[1]]))
}

/// SHA-256's constants: 32 bits after the point of the square or cube roots of the first primes.
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let mut fractions = [0; N];
    let (mut found, mut number) = (0, 2u128);
    while found < N {
        let mut factor = 2;
        while !number.is_multiple_of(factor) {
            factor += 1;
        }
        if factor == number {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit > 0 {
                if (root + bit).pow(degree) <= number << (32 * degree) {
                    root += bit;
                }
                bit /= 2;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        number += 1;
    }
    fractions
}
