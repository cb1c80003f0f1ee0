//! A sparse accumulator (SPA), as in sparse matrix multiplication: sums by item, located through a dense thread-local
//! array with one slot per item. With hash maps, these sums would dominate both queries and building pair tables.

use std::{cell::Cell, hint::select_unpredictable};

use bytemuck::{Zeroable, zeroed_vec};

use crate::id::{Id, ItemId};

pub struct Accumulator<T> {
    /// By item: its index in `sums` plus 1, or 0 if it has no sum yet.
    slots: Vec<u32>,
    /// The first `len` elements of `items` and `sums` are in use. The remaining sums are zero.
    items: Vec<ItemId>,
    sums: Vec<T>,
    len: usize,
}

thread_local! {
    /// The reusable buffer for [`Accumulator::slots`]. All zeros between uses.
    static SLOT_BUFFER: Cell<Vec<u32>> = Cell::default();
}

impl<T: Copy + Zeroable> Accumulator<T> {
    /// Accepts item ids below `item_count`, and preallocates `capacity` sums.
    pub fn new(item_count: usize, capacity: usize) -> Self {
        let mut slots = SLOT_BUFFER.take();
        if slots.len() < item_count {
            // Unlike `resize`, this gets lazily zeroed pages, and one query touches few of them.
            slots = vec![0; item_count];
        }
        Self { slots, items: vec![ItemId(0); capacity + 1], sums: zeroed_vec(capacity + 1), len: 0 }
    }

    /// Calls `add` with each entry and its item's sum. Inserting a new item is branchless, because that branch would be
    /// unpredictable.
    #[inline(always)]
    pub fn add_entries<E>(&mut self, entries: impl Iterator<Item = (ItemId, E)>, mut add: impl FnMut(&mut T, E)) {
        let max_len = self.len + entries.size_hint().1.unwrap_or(self.slots.len()).min(self.slots.len()) + 1;
        if self.items.len() < max_len {
            self.items.resize(max_len.next_power_of_two(), ItemId(0));
            self.sums.resize(self.items.len(), T::zeroed());
        }
        let (slots, items, sums) = (&mut self.slots[..], &mut self.items[..max_len], &mut self.sums[..max_len]);
        let mut len = self.len;
        for (item, entry) in entries {
            // Only a corrupt file has an item id that is out of range.
            let Some(slot) = slots.get_mut(item.index()) else { continue };
            let (is_new, slot_value) = (*slot == 0, select_unpredictable(*slot == 0, len as u32 + 1, *slot));
            (*slot, items[len]) = (slot_value, item);
            len += usize::from(is_new);
            add(&mut sums[slot_value as usize - 1], entry);
        }
        self.len = len;
    }

    /// The items and their sums, in order of first insertion.
    pub fn into_sums(self) -> (Vec<ItemId>, Vec<T>) {
        let Self { mut slots, mut items, mut sums, len } = self;
        items.truncate(len);
        sums.truncate(len);
        items.iter().for_each(|item| slots[item.index()] = 0);
        SLOT_BUFFER.set(slots);
        (items, sums)
    }
}

impl Accumulator<f32> {
    #[inline(always)]
    pub fn add_amounts(&mut self, amounts: impl Iterator<Item = (ItemId, f32)>) {
        self.add_entries(amounts, |sum, amount| *sum += amount);
    }
}
