//! Ragged arrays: many variable-length lists in two flat arrays, as in the CSR format.

/// List `i` is `values[ends[i - 1]..ends[i]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct RaggedArray<T> {
    pub ends: Vec<u64>,
    pub values: Vec<T>,
}

impl<T> Default for RaggedArray<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), values: Vec::new() }
    }
}

impl<T: Copy> RaggedArray<T> {
    /// Groups `(list index, value)` pairs into `list_count` lists with a stable counting sort.
    pub fn from_pairs(list_count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut ends = vec![0u64; list_count];
        pairs.clone().for_each(|(list, _)| ends[list as usize] += 1);
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        let mut values = pairs.clone().next().map_or_else(Vec::new, |(_, first)| vec![first; total as usize]);
        for (list, value) in pairs {
            values[ends[list as usize] as usize] = value;
            ends[list as usize] += 1;
        }
        Self { ends, values }
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.values.extend(list);
        self.finish_list();
    }

    /// Ends the list that consists of the values added since the previous list.
    pub fn finish_list(&mut self) {
        self.ends.push(self.values.len() as u64);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> &[T] {
        self.as_view().get(index)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn as_view(&self) -> RaggedView<'_, T> {
        RaggedView { ends: &self.ends, values: &self.values }
    }
}

impl<T: Copy, L: IntoIterator<Item = T>> FromIterator<L> for RaggedArray<T> {
    fn from_iter<I: IntoIterator<Item = L>>(source: I) -> Self {
        let mut lists = Self::default();
        source.into_iter().for_each(|list| lists.push(list));
        lists
    }
}

/// A borrowed [`RaggedArray`]. Its offsets are untrusted, because they may come from a corrupt file.
#[derive(Clone, Copy)]
pub struct RaggedView<'a, T> {
    pub ends: &'a [u64],
    pub values: &'a [T],
}

impl<'a, T> RaggedView<'a, T> {
    pub fn count_non_empty(&self) -> usize {
        (0..self.ends.len()).filter(|&index| !self.get(index).is_empty()).count()
    }

    /// Returns the list at `index`, or an empty slice if `index` or its offsets are out of bounds.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &'a [T] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        self.values.get(start as usize..end as usize).unwrap_or(&[])
    }
}
