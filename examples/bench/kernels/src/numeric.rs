//! Textbook algorithms on numbers and strings.

use crate::*;

ours! {
    fn edit_distance(words, floats, out, n) {
        let (pattern, mut total) = (&words[..20 + words[0] as usize % 8], 0);
        for turn in 0..n as usize {
            let text = &words[(id() + turn * threads()) % (1 << 20) * 16..][..12 + words[1] as usize % 4];
            let mut row: [u32; 32] = core::array::from_fn(|column| column as u32);
            for (line, letter) in (1..).zip(text) {
                let mut diagonal = core::mem::replace(&mut row[0], line);
                for (column, other) in pattern.iter().enumerate() {
                    let replaced = diagonal + u32::from(letter >> 30 != other >> 30);
                    diagonal = row[column + 1];
                    row[column + 1] = replaced.min(diagonal + 1).min(row[column] + 1);
                }
            }
            total += row[pattern.len()];
        }
        unsafe { *out.add(id()) = total };
    }
}

ours! {
    fn monte_carlo(words, floats, out, n) {
        let (mut state, mut inside) = (u64::from(words[id()]) | 1, 0);
        for _ in 0..n {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (x, y) = ((state >> 49) as u32, (state >> 34) as u32 % (1 << 15));
            inside += u32::from(x * x + y * y < 1 << 30);
        }
        unsafe { *out.add(id()) = inside };
    }
}

ours! {
    fn convolution(words, floats, out, n) {
        let taps = &floats[..24 + words[0] as usize % 16];
        for turn in 0..n as usize {
            let at = (id() + turn * threads()) % (1 << 26);
            let sum: f32 = taps.iter().zip(&floats[at..]).map(|(tap, sample)| tap * sample).sum();
            unsafe { *out.add(at) = sum.to_bits() };
        }
    }
}

// Fermat's test of one odd number after another.
ours! {
    fn modular_power(words, floats, out, n) {
        let (first, mut primes) = (words[id()] >> 2 | 3, 0);
        for step in 0..n {
            let modulus = u64::from(first + 2 * step);
            let (mut base, mut exponent, mut power) = (2, modulus - 1, 1);
            while exponent > 0 {
                if exponent % 2 == 1 {
                    power = power * base % modulus;
                }
                (base, exponent) = (base * base % modulus, exponent / 2);
            }
            primes += u32::from(power == 1);
        }
        unsafe { *out.add(id()) = primes };
    }
}

ours! {
    fn crc32(words, floats, out, n) {
        let mut crc = u32::MAX;
        for word in &words[id() % 1024..][..n as usize] {
            crc ^= word;
            for _ in 0..32 {
                crc = (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
            }
        }
        unsafe { *out.add(id()) = !crc };
    }
}

// Cube roots, each to convergence.
ours! {
    fn newton(words, floats, out, n) {
        let (mut state, mut sum) = (id() as u32, 0.0f64);
        for _ in 0..n {
            state = scramble(state);
            let (cube, mut root) = (f64::from(state >> 20) + 1.0, 8.0);
            while (root * root * root - cube).abs() > 1e-9 * cube {
                root = (2.0 * root + cube / (root * root)) / 3.0;
            }
            sum += root;
        }
        unsafe { *out.add(id()) = (sum as f32).to_bits() };
    }
}

// Conway's game on a torus of 32 x 8 cells, with a bit for each.
ours! {
    fn life(words, floats, out, n) {
        let mut rows: [u32; 8] = core::array::from_fn(|row| words[id() * 8 + row]);
        for _ in 0..n {
            rows = core::array::from_fn(|row| {
                let [above, own, below] = [7, 0, 1].map(|step| rows[(row + step) % 8]);
                let (mut ones, mut twos, mut more) = (above ^ below, above & below, 0);
                for line in [above, own, below] {
                    for neighbours in [line.rotate_left(1), line.rotate_right(1)] {
                        more |= twos & ones & neighbours;
                        (ones, twos) = (ones ^ neighbours, twos ^ (ones & neighbours));
                    }
                }
                twos & !more & (ones | own)
            });
        }
        unsafe { *out.add(id()) = rows.iter().fold(0, |all, row| all ^ row) };
    }
}

// Lorenz's system, by the midpoint rule.
ours! {
    fn lorenz(words, floats, out, n) {
        let slope = |[x, y, z]: [f32; 3]| [10.0 * (y - x), x * (28.0 - z) - y, x * y - 2.5 * z];
        let step = |from: [f32; 3], by: [f32; 3], time: f32| [0, 1, 2].map(|axis| from[axis] + time * by[axis]);
        let mut point = [floats[id()], 1.0, 1.0];
        for _ in 0..n {
            point = step(point, slope(step(point, slope(point), 0.001)), 0.002);
        }
        unsafe { *out.add(id()) = point[0].to_bits() };
    }
}

// Prices an option on a binomial tree, from its leaves back to its root.
ours! {
    fn binomial_tree(words, floats, out, n) {
        let (depth, mut total) = (10 + words[0] as usize % 6, 0.0f32);
        for turn in 0..n as usize {
            let strike = floats[(id() + turn * threads()) % (1 << 26)];
            let mut values: [f32; 16] = core::array::from_fn(|leaf| (leaf as f32 * 0.1 - strike).max(0.0));
            for level in (0..depth).rev() {
                for node in 0..=level {
                    values[node] = 0.49 * values[node] + 0.5 * values[node + 1];
                }
            }
            total += values[0];
        }
        unsafe { *out.add(id()) = total.to_bits() };
    }
}

// Multiplies a chain of small matrices.
ours! {
    fn matrix_chain(words, floats, out, n) {
        let mut product = [[0.25f32; 4]; 4];
        for turn in 0..n as usize {
            let factor = &floats[(id() / 32 + turn) % (1 << 16) * 16..][..16];
            product = product.map(|row| {
                core::array::from_fn(|column| (0..4).map(|at| row[at] * factor[4 * at + column]).sum::<f32>() * 0.5)
            });
        }
        unsafe { *out.add(id()) = product.as_flattened().iter().sum::<f32>().to_bits() };
    }
}

// Tests numbers for primality by trial division.
ours! {
    fn trial_division(words, floats, out, n) {
        let mut primes = 0;
        for turn in 0..n as usize {
            let number = words[(id() + turn * threads()) % (1 << 26)] >> 18 | 1;
            let mut divisors = (3..).step_by(2).take_while(|divisor| divisor * divisor <= number);
            primes += u32::from(divisors.all(|divisor| !number.is_multiple_of(divisor)));
        }
        unsafe { *out.add(id()) = primes };
    }
}
