//! Kernels whose time goes into code that the attribute cannot see.

use cancel_device::{Cancel, cancellable, handle, poll};

use super::{churn, mix};

#[inline(never)]
pub fn churn_out_of_line(x: u32, rounds: u32) -> u32 {
    churn(x, rounds)
}

pub fn count_thirds(n: u32) -> u32 {
    (0..n).map(mix).filter(|x| x % 3 == 0).map(|x| x & 1).sum()
}

/// It makes two calls for each of `depth` levels, and has no loop.
pub fn tree(x: u32, depth: u32) -> u32 {
    match depth {
        0 => mix(x),
        _ => mix(tree(x, depth - 1))
            .wrapping_add(mix(tree(!x, depth - 1)))
            .rotate_left(3),
    }
}

pub trait Work {
    fn run(&self, n: u32) -> u32;
}

impl Work for u32 {
    fn run(&self, n: u32) -> u32 {
        churn(*self, n)
    }
}

impl Work for () {
    fn run(&self, n: u32) -> u32 {
        count_thirds(n)
    }
}

/// A sort whose comparisons each take `n` rounds.
pub fn median_by_churn(n: u32) -> u32 {
    let mut keys: [u32; 40] = core::array::from_fn(|at| mix(at as u32));
    keys.sort_unstable_by_key(|&key| churn_out_of_line(key, n));
    keys[20]
}

/// The ways to fill the rest of a board with queens. Each argument has a bit for each column.
#[cancellable]
pub fn queens(cancel: Cancel, all: u32, taken: u32, left: u32, right: u32) -> u32 {
    poll!();
    let (mut free, mut ways) = (all & !(taken | left | right), u32::from(taken == all));
    while free != 0 {
        let column = free & free.wrapping_neg();
        ways += queens(
            cancel,
            all,
            taken | column,
            (left | column) << 1,
            (right | column) >> 1,
        );
        free ^= column;
    }
    ways
}

/// One call within another, `depth` deep.
#[inline(never)]
pub fn chain(x: u32, depth: u32) -> u32 {
    match depth {
        0 => x,
        _ => mix(chain(mix(x), depth - 1))
            .wrapping_mul(x | 1)
            .rotate_left(depth),
    }
}

announcing! {
    #[cancellable]
    fn in_plain_function(cells, n) {
        *cells = churn_out_of_line(1, n);
    }

    fn plain_caller(cells, n) {
        *cells = churn_out_of_line(1, n);
    }

    #[cancellable]
    fn in_iterator_chain(cells, n) {
        *cells = count_thirds(n);
    }

    #[cancellable]
    fn in_recursion(cells, n) {
        *cells = tree(1, 2 * n.ilog2() / 3 + 3);
    }

    #[cancellable]
    fn in_dyn_call(cells, n) {
        let works: [&dyn Work; 2] = [&1u32, &()];
        *cells = works[*cells.add(1) as usize].run(n);
    }

    #[cancellable]
    fn in_sort(cells, n) {
        *cells = median_by_churn(n);
    }

    #[cancellable]
    fn in_queens(cells, n) {
        *cells = queens(handle!(), (1 << n.min(20)) - 1, 0, 0, 0);
    }

    #[cancellable]
    fn in_chain(cells, n) {
        *cells = chain(1, n);
    }

    fn plain_chain(cells, n) {
        *cells = chain(1, n);
    }
}
