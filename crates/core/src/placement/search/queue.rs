//! The vertices that may still cross a cut, by what each would save.

use std::collections::binary_heap::{BinaryHeap, PeekMut};

use crate::limits;

/// From the highest bits down: a vertex's gain, when that last changed, and the vertex. So of equal
/// gains, the one that was touched last moves first.
type Key = i64;

const GONE: Key = Key::MIN;
const VERTEX_BITS: u32 = limits::RANKS.ilog2() + 1;
const LATEST: usize = (1 << (32 - VERTEX_BITS)) - 1;
/// With so few vertices, looking at all is quicker than keeping a heap.
const FEW: usize = 48;

/// Those of one side.
pub struct Queue {
    /// For every vertex of the graph.
    keys: Vec<Key>,
    /// A gain that falls is not queued anew, so the entries are checked as they come up.
    heap: Option<BinaryHeap<Key>>,
}

impl Queue {
    /// Takes the gain of each vertex, if it is to be queued.
    pub fn new(gains: impl Iterator<Item = Option<i64>>) -> Self {
        let keys: Vec<_> =
            gains.enumerate().map(|(vertex, gain)| gain.map_or(GONE, |gain| key(gain, 0, vertex))).collect();
        let heap = (keys.len() > FEW).then(|| keys.iter().copied().filter(|&key| key != GONE).collect());
        Self { keys, heap }
    }

    /// Does nothing for a vertex that is not queued.
    pub fn update(&mut self, vertex: usize, gain: i64, time: usize) {
        let old = self.keys[vertex];
        let new = std::hint::select_unpredictable(old == GONE, GONE, key(gain, time, vertex));
        self.keys[vertex] = new;
        if let Some(heap) = &mut self.heap
            && new > old
        {
            heap.push(new);
        }
    }

    pub fn remove(&mut self, vertex: usize) {
        self.keys[vertex] = GONE;
    }

    /// The highest gain, and its vertex.
    pub fn best(&mut self) -> Option<(i64, usize)> {
        let parts = |key: Key| (key >> 32, key as usize % (1 << VERTEX_BITS));
        let Some(heap) = &mut self.heap else {
            return Some(self.keys.iter().copied().fold(GONE, Key::max))
                .filter(|&key| key != GONE)
                .map(parts);
        };
        loop {
            let mut top = heap.peek_mut()?;
            match self.keys[parts(*top).1] {
                GONE => _ = PeekMut::pop(top),
                current if current == *top => return Some(parts(current)),
                current => *top = current,
            }
        }
    }
}

fn key(gain: i64, time: usize, vertex: usize) -> Key {
    gain << 32 | (time.min(LATEST) << VERTEX_BITS | vertex) as Key
}
