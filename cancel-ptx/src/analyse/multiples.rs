//! Whether a value is a multiple of a power of two. Compilers count an unrolled loop down to zero
//! from `n - (n & 3)` or `n & -4`, and it ends only if the step divides that.

use rustc_hash::FxHashSet;

use super::values::{Node, Sum, Value, Values};

const MOST_STEPS: usize = 32;

pub fn is_multiple(values: &mut Values, value: Value, stride: u64) -> bool {
    // A claim that comes up again, one way round a loop later, holds by induction.
    let mut claimed = FxHashSet::default();
    let mut pending = vec![value];
    for _ in 0..MOST_STEPS {
        let Some(value) = pending.pop() else {
            return true;
        };
        let sum = low_bits(values, value, stride - 1);
        if sum == Sum::default() || !claimed.insert(sum.clone()) {
            continue;
        }
        match on_each_way_in(values, &sum, values.bits(value)) {
            Some(earlier) => pending.extend(earlier),
            None => return false,
        }
    }
    false
}

/// A simpler sum that has the same bits under `mask`.
fn low_bits(values: &mut Values, value: Value, mask: u64) -> Sum {
    let mut sum = values.as_sum(value);
    for _ in 0..MOST_STEPS {
        let simpler = Vec::from_iter(sum.terms.iter().filter_map(|&(term, factor)| {
            let Some((opcode, operands)) = values.operation(term) else {
                return Some((term, factor));
            };
            let constant = operands.get(1).and_then(|&it| values.as_constant(it));
            match (opcode.split('.').next(), constant.map(|it| it & mask)) {
                (Some("and"), Some(0)) => None,
                (Some("and"), Some(kept)) if kept == mask => Some((operands[0], factor)),
                (Some("or"), Some(0)) | (Some("cvt"), _) if mask < 1 << 16 => {
                    Some((operands[0], factor))
                }
                _ => Some((term, factor)),
            }
        }));
        if simpler == sum.terms {
            break;
        }
        let simpler = values.sum(sum.constant, &simpler, values.bits(value));
        sum = values.as_sum(simpler);
    }
    sum.constant &= mask;
    sum.terms.iter_mut().for_each(|(_, factor)| *factor &= mask);
    sum.terms.retain(|&(_, factor)| factor != 0);
    sum
}

/// If the sum's latest term is a merge and the others are older, the sum on each way into that.
fn on_each_way_in(values: &mut Values, sum: &Sum, bits: u32) -> Option<Vec<Value>> {
    let flow = values.flow;
    let mut terms = sum.terms.clone();
    terms.sort_by_key(|&(term, _)| flow.preorder(values.block(term)));
    let (latest, factor) = terms.pop()?;
    let Node::Merge(block, reg) = *values.node(latest) else {
        return None;
    };
    if flow.predecessors(block).is_empty()
        || terms.iter().any(|&(term, _)| values.block(term) == block)
    {
        return None;
    }
    Some(Vec::from_iter(flow.predecessors(block).iter().map(
        |&from| {
            let incoming = (values.read_at_end(reg, from), factor);
            values.sum(sum.constant, &[&terms[..], &[incoming]].concat(), bits)
        },
    )))
}
