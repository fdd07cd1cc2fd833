//! What both targets' primitives share.

/// The registers that give a thread's place.
#[derive(Clone, Copy)]
pub enum Dim {
    Thread,
    Block,
    BlockSize,
    GridSize,
}
