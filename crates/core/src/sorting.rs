//! One instance of the standard library's sort for all key types. Each instance adds 5 KB to the plugin.

use std::cmp::Ordering;

use itertools::Itertools;

pub(crate) trait OrderedByKey: Iterator + Sized {
    /// A stable sort, which computes each key once.
    fn ordered_by_key<K: Ord>(
        self,
        mut get_key: impl FnMut(&Self::Item) -> K,
    ) -> std::vec::IntoIter<Self::Item> {
        let (keys, mut items): (Vec<_>, Vec<_>) = self.map(|item| (get_key(&item), Some(item))).unzip();
        let indexes = sort_indexes(keys.len(), &|one, other| keys[one].cmp(&keys[other]));
        indexes.into_iter().filter_map(|index| items[index].take()).collect_vec().into_iter()
    }
}

impl<I: Iterator> OrderedByKey for I {}

#[inline(never)]
fn sort_indexes(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    (0..count).sorted_by(|&one, &other| compare(one, other)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_keys_keep_their_order() {
        assert_eq!(
            ["bb", "c", "aa", "a"].into_iter().ordered_by_key(|word| word.len()).join(" "),
            "c a bb aa"
        );
    }
}
