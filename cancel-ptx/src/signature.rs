//! What a kernel's marks declare.

use cancel_device::control::PROTOCOL;
use cancel_device::options::KernelOptions;
use cancel_device::type_tag::TypeTag;

use crate::Cause;
use crate::ir::{Function, Mark};
use crate::location::Finding;

pub struct Signature {
    pub options: KernelOptions,
    pub result: TypeTag,
}

pub fn read(kernel: &Function) -> Result<Signature, Finding> {
    let (mut options, mut size, mut name) = (None, None, [None; 16]);
    for instruction in kernel.instructions() {
        match instruction
            .as_mark()
            .map(|mark| (mark, instruction.mark_operands().1))
        {
            Some((Mark::Kernel, [PROTOCOL, bits])) => options = KernelOptions::from_bits(bits),
            Some((Mark::ResultSize, [bytes, _])) => size = Some(bytes as usize),
            Some((Mark::ResultName, [index @ ..16, word])) => {
                name[index as usize] = Some(word.to_le_bytes())
            }
            _ => {}
        }
    }
    let complete = || {
        let name = name
            .into_iter()
            .collect::<Option<Vec<_>>>()?
            .concat()
            .try_into()
            .ok()?;
        Some(Signature {
            options: options?,
            result: TypeTag { size: size?, name },
        })
    };
    complete().ok_or_else(|| Finding::new(Cause::OtherVersion, kernel, None))
}
