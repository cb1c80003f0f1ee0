//! Remembers when a source unpublished a review, so that a backfill of an older export does not publish it.

use foldhash::HashMap;

use crate::{
    Result, Review,
    ingest::context::LoadContext,
    store::{AmendmentRepository, TombstoneRepository},
};

pub struct UnpublishedKeys<'a> {
    context: LoadContext<'a>,
    has_stored_keys: bool,
    /// The `updated_at` of each key that this ingest unpublishes, by its hash.
    new_keys: HashMap<[u8; 32], i64>,
}

impl<'a> UnpublishedKeys<'a> {
    pub fn new(context: LoadContext<'a>) -> Result<Self> {
        let has_stored_keys = AmendmentRepository::new(context.database).has_unpublished_keys()?;
        Ok(Self { context, has_stored_keys, new_keys: HashMap::default() })
    }

    pub fn has_stored_keys(&self) -> bool {
        self.has_stored_keys
    }

    pub fn has_changes(&self) -> bool {
        !self.new_keys.is_empty()
    }

    pub fn record_row(
        &mut self,
        review: &Review,
        source_id: Option<&str>,
        hasher: &TombstoneRepository<'_>,
    ) -> Result<()> {
        let Some(updated_at) = review.updated_at else { return Ok(()) };
        let hash = hasher.hash_unpublished_key(review, source_id);
        if self.find_time(hash)? < Some(updated_at) {
            self.new_keys.insert(hash, updated_at);
        }
        Ok(())
    }

    /// Whether the published `review` is older than a state in which it was unpublished.
    pub fn is_outdated(
        &self,
        review: &Review,
        source_id: Option<&str>,
        hasher: &TombstoneRepository<'_>,
    ) -> Result<bool> {
        let may_be_outdated = review.updated_at.is_some() && (self.has_stored_keys || self.has_changes());
        Ok(may_be_outdated && self.find_time(hasher.hash_unpublished_key(review, source_id))? > review.updated_at)
    }

    pub fn save_keys(&self) -> Result<()> {
        let amendments = AmendmentRepository::new(self.context.database);
        self.new_keys
            .iter()
            .try_for_each(|(&hash, &time)| amendments.insert_unpublished_key(hash, time, self.context.load_id))
    }

    fn find_time(&self, hash: [u8; 32]) -> Result<Option<i64>> {
        match self.new_keys.get(&hash) {
            Some(&time) => Ok(Some(time)),
            None => AmendmentRepository::new(self.context.database).find_unpublished_time(hash),
        }
    }
}
