//! Turns ranking queries into pages of labelled items, under the options of one request.

use foldhash::HashMap;

use super::{
    answer::{Neighbour, Notice},
    category_cap::CategoryCap,
    item_filter::ItemFilter,
    options::ListOptions,
};
use crate::{
    Error, Result,
    id::ItemId,
    rank::{ItemIndex, Query, Scored, Selection, for_each_top_k},
    search::{SearchResults, Searcher},
    settings::check_range,
    store::{ItemRepository, Snapshot},
};

/// The approximate number of rows that a request for many lists holds in memory.
const MAX_BATCH_ROWS: usize = 1 << 18;
/// A shorter list counts as this many rows, for the fixed size of its query.
const MIN_ROWS_PER_LIST: usize = 16;

/// An item's external id and title.
type ItemLabel = (String, Option<String>);

/// [`ListOptions`] resolved against one snapshot.
pub struct ListBuilder<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub options: &'a ListOptions,
    /// The warnings that have not been emitted yet.
    pub notices: Vec<Notice>,
    index: ItemIndex<'a>,
    /// Whether `index` may still have to be restricted to the allowed items.
    is_restriction_pending: bool,
    filter: ItemFilter,
    category_cap: Option<CategoryCap<'a>>,
    paginator: Paginator<'a>,
}

impl<'a> ListBuilder<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>, options: &'a ListOptions) -> Result<Self> {
        check_range("per_category", options.per_category, 1..=usize::MAX)?;
        let filter = ItemFilter::new(snapshot, options)?;
        Ok(Self {
            snapshot,
            options,
            notices: filter.unmatched_fields.iter().copied().map(Notice::UnmatchedFilter).collect(),
            index: snapshot.model().index(),
            is_restriction_pending: true,
            filter,
            category_cap: CategoryCap::from_options(&snapshot.database, options),
            paginator: Paginator {
                repository: ItemRepository::new(&snapshot.database),
                offset: options.offset,
                label_cache: HashMap::default(),
            },
        })
    }

    pub fn index(&self) -> &ItemIndex<'a> {
        &self.index
    }

    /// The number of lists to build in one call of [`Self::build_lists`].
    pub fn get_batch_size(&self) -> usize {
        (MAX_BATCH_ROWS / self.options.get_last_rank().max(MIN_ROWS_PER_LIST)).max(1)
    }

    /// Searches the allowed items for `text`, and adds a notice if none matches.
    pub fn search_items(&mut self, text: &str) -> Result<SearchResults> {
        let searcher = Searcher::new(&self.snapshot.database, self.snapshot.model());
        let results =
            searcher.search_items(text, self.filter.iter_allowed_items(), |item| self.filter.is_allowed(item))?;
        self.notices.extend(results.scores.is_empty().then_some(Notice::NoMatch));
        Ok(results)
    }

    /// Ranks items for each of `subjects` in parallel, and calls `on_list` for each, in order.
    pub fn build_lists<S: Sync, E: From<Error>>(
        &mut self,
        subjects: &[S],
        build_query: impl Fn(&S) -> Query + Sync,
        mut on_list: impl FnMut(&S, RankedList<'_, 'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        if std::mem::take(&mut self.is_restriction_pending) {
            self.filter.restrict_index_if_selective(&mut self.index);
        }
        let Self { options, index, filter, category_cap, paginator, .. } = self;
        let selection = Selection {
            count: category_cap.as_ref().map_or(options.get_last_rank(), CategoryCap::get_candidate_count),
            is_allowed: &|item| filter.is_allowed(item),
            variants: options.get_variant_policy(),
        };
        for_each_top_k(index, subjects, &build_query, selection, |subject, mut list| {
            if let Some(category_cap) = category_cap {
                list = category_cap.select_items(list, index, filter, || build_query(subject))?;
            }
            on_list(subject, RankedList { paginator, items: list })
        })
    }

    /// Ranks items for one query, and converts each row of the page with `to_row`.
    pub fn build_list<R>(&mut self, query: Query, to_row: impl Fn(ItemId, Neighbour) -> R) -> Result<Vec<R>> {
        // A query with explicit candidates does not scan the index.
        self.is_restriction_pending &= query.candidates.is_none();
        let mut rows = Vec::new();
        self.build_lists(&[query], Query::clone, |_, list| {
            rows = list.into_page(&to_row)?;
            Ok::<_, Error>(())
        })?;
        Ok(rows)
    }
}

/// The offset, and the labels that the lists of one request share.
struct Paginator<'a> {
    repository: ItemRepository<'a>,
    offset: usize,
    /// `None` for an item that has been deleted from the database.
    label_cache: HashMap<ItemId, Option<ItemLabel>>,
}

/// One ranked list whose rows have not been labelled yet.
pub struct RankedList<'p, 'a> {
    paginator: &'p mut Paginator<'a>,
    items: Vec<Scored<ItemId>>,
}

impl RankedList<'_, '_> {
    /// Skips `offset` rows, labels the remaining ones and converts each with `to_row`.
    pub fn into_page<R>(self, to_row: impl Fn(ItemId, Neighbour) -> R) -> Result<Vec<R>> {
        let Paginator { repository, offset, label_cache } = self.paginator;
        let mut rows = Vec::with_capacity(self.items.len());
        for (rank, Scored { id, score }) in (1..).zip(self.items).skip(*offset) {
            let label = match label_cache.get(&id) {
                Some(label) => label,
                None => label_cache.entry(id).or_insert(repository.find_item_label(id)?),
            };
            rows.extend(label.clone().map(|(name, title)| to_row(id, Neighbour { rank, id: name, title, score })));
        }
        Ok(rows)
    }
}
