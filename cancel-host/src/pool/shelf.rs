//! Pieces of memory that are got and freed by the chunk.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Memory;
use crate::Result;

/// A piece of a chunk, and what it remembers between its users.
pub struct Piece<T> {
    pub memory: Arc<Memory>,
    pub offset: usize,
    pub state: T,
}

pub struct Shelf<T>(Mutex<Vec<Chunk<T>>>);

struct Chunk<T> {
    memory: Arc<Memory>,
    pieces: usize,
    free: Vec<(usize, T)>,
}

impl<T> Chunk<T> {
    fn is_unused(&self) -> bool {
        self.free.len() == self.pieces
    }
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Default> Shelf<T> {
    /// A piece of so many bytes, which are the same at each call. It comes from the oldest chunk that has
    /// one, so that the others empty.
    pub fn take(
        &self,
        bytes: usize,
        new_chunk: impl Fn() -> Result<Arc<Memory>>,
    ) -> Result<Piece<T>> {
        loop {
            let piece = self.0.lock().iter_mut().find_map(|chunk| {
                let (offset, state) = chunk.free.pop()?;
                Some(Piece {
                    memory: chunk.memory.clone(),
                    offset,
                    state,
                })
            });
            if let Some(piece) = piece {
                return Ok(piece);
            }
            // Unlocked, since it may wait for a kernel.
            let memory = new_chunk()?;
            let pieces = memory.bytes / bytes;
            let free = (0..pieces)
                .map(|number| (number * bytes, T::default()))
                .collect();
            self.0.lock().push(Chunk {
                memory,
                pieces,
                free,
            });
        }
    }

    /// Takes a piece back, and tells whether there is something to trim.
    pub fn put(&self, piece: &mut Piece<T>) -> bool {
        let mut chunks = self.0.lock();
        let home = chunks
            .iter_mut()
            .find(|chunk| Arc::ptr_eq(&chunk.memory, &piece.memory));
        let home = home.expect("a chunk stays while a piece of it is out");
        home.free
            .push((piece.offset, std::mem::take(&mut piece.state)));
        home.is_unused() && chunks.iter().filter(|chunk| chunk.is_unused()).count() > 1
    }

    /// Frees all unused chunks but one.
    pub fn trim(&self) {
        let mut is_one_kept = false;
        let is_surplus =
            |chunk: &mut Chunk<T>| chunk.is_unused() && std::mem::replace(&mut is_one_kept, true);
        let surplus = Vec::from_iter(self.0.lock().extract_if(.., is_surplus));
        drop(surplus);
    }
}
