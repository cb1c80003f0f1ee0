//! The properties of a whole dump that the rules depend on. They are final once its last row is read.

use foldhash::HashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed, xxh3_128};

use super::dump_history::{DumpDigest, DumpHistory, DumpRecord};
use crate::{
    Event, Review,
    id::ItemId,
    ingest::rows::{
        multi_index::hash_key,
        review_content::{FieldSet, is_empty_or_null},
    },
    input::{DumpColumns, Field},
    store::{compute_event_fingerprint, compute_review_fingerprint},
    time::get_current_time,
};

/// A column that is empty in every row of a dump this long is an export fault, not a set of deleted texts.
const MIN_ROWS_FOR_MISSING_FIELD: usize = 3;

#[derive(Default)]
pub struct IncomingDump {
    /// Its position in the ingest, from 1.
    pub number: u32,
    pub columns: DumpColumns,
    /// The number of valid, published rows.
    pub row_count: usize,
    pub has_time: bool,
    pub has_user: bool,
    /// Whether any row has a user that is not a guest placeholder.
    has_person: bool,
    /// The fields that are empty in every row.
    empty_fields: FieldSet,
    row_hasher: Xxh3,
    userless_row_hasher: Xxh3,
    /// Covers the milliseconds and update times, which format 2 did not read. It is 0 if there are none.
    time_details_hash: u128,
    /// Includes rejected and unpublished rows.
    line_count: u64,
    /// For each id in a generic id column, the hash of what it identifies.
    id_owners: HashMap<u64, u64>,
    has_shared_id: bool,
    /// Whether any id differs from both the 0-based and the 1-based number of its row.
    has_id_besides_row_number: bool,
}

impl IncomingDump {
    pub fn new(number: u32, columns: DumpColumns) -> Self {
        Self { number, columns, empty_fields: FieldSet::ALL, ..Self::default() }
    }

    /// `review` must still have its placeholder as the user, so that digests do not depend on `--guest`.
    pub fn record_review(&mut self, review: &Review, is_placeholder: bool) {
        let fingerprint = compute_review_fingerprint(review) as u64;
        self.record_row(fingerprint, [Some(&review.item), review.id.as_ref(), review.user.as_ref()], review.time);
        self.record_time_details(review.millisecond, review.updated_at);
        self.has_person |= review.user.is_some() && !is_placeholder;
        self.empty_fields.summary &= is_empty_or_null(&review.summary);
        self.empty_fields.text &= is_empty_or_null(&review.text);
        // A product id repeats within an item.
        self.record_id(review.id.as_deref(), &review.item, self.line_count);
    }

    pub fn record_event(&mut self, event: &Event) {
        let fingerprint = compute_event_fingerprint(ItemId(0), event) as u64;
        self.record_row(fingerprint, [Some(&event.item), event.id.as_ref(), event.user.as_ref()], event.time);
        self.record_time_details(event.millisecond, event.updated_at);
        // The id of an event type or a session is shared, whereas a redelivered event has one user and time.
        self.record_id(event.id.as_deref(), "", hash_key((&event.user, event.time)));
    }

    /// Advances the row number, with which a generic id column is compared.
    pub fn skip_row(&mut self) {
        self.line_count += 1;
    }

    /// Whether the id column is a key. A generic one may number the rows, or identify something else.
    pub fn has_key_column(&self) -> bool {
        !self.columns.has_generic_id_column || (self.has_id_besides_row_number && !self.has_shared_id)
    }

    /// Returns the id of `review`, if that is a key.
    pub fn get_source_key<'r>(&self, review: &'r Review) -> Option<&'r str> {
        review.id.as_deref().filter(|_| self.has_key_column())
    }

    pub fn get_missing_fields(&self) -> FieldSet {
        let is_missing = |field| self.row_count >= MIN_ROWS_FOR_MISSING_FIELD || self.columns.missing.contains(&field);
        FieldSet {
            time: !self.has_time,
            summary: self.empty_fields.summary && is_missing(Field::Summary),
            text: self.empty_fields.text && is_missing(Field::Text),
        }
    }

    /// Whether `history` has this dump, under its digest or under the one that format 2 computed.
    pub fn is_resent(&self, raw_hash: u128, history: &DumpHistory) -> bool {
        [raw_hash ^ self.time_details_hash, raw_hash]
            .into_iter()
            .any(|hash| history.has_digest(self.compute_digest(hash)))
    }

    pub fn compute_userless_digest(&self) -> DumpDigest {
        self.userless_row_hasher.digest128().to_le_bytes()
    }

    /// `raw_hash` covers the dump's rows before parsing, unmapped columns included.
    pub fn to_record(&self, raw_hash: u128, first_id: u32) -> DumpRecord {
        let digest = self.compute_digest(raw_hash ^ self.time_details_hash);
        let userless_digest = self.has_person.then(|| self.compute_userless_digest());
        let missing_fields = self.get_missing_fields();
        DumpRecord { digest: Some(digest), userless_digest, time: get_current_time(), first_id, missing_fields }
    }

    fn compute_digest(&self, raw_hash: u128) -> DumpDigest {
        xxh3_128(&[self.row_hasher.digest128().to_le_bytes(), raw_hash.to_le_bytes()].concat()).to_le_bytes()
    }

    fn record_time_details(&mut self, millisecond: Option<u16>, updated_at: Option<i64>) {
        if millisecond.is_some() || updated_at.is_some() {
            let values = [self.row_count as i64, millisecond.unwrap_or(0).into(), updated_at.unwrap_or(0)];
            self.time_details_hash ^= xxh3_128(values.map(i64::to_le_bytes).as_flattened());
        }
    }

    fn record_row(&mut self, fingerprint: u64, [item, id, user]: [Option<&String>; 3], time: Option<i64>) {
        let extend_hash =
            |hash, name: Option<&String>| xxh3_64_with_seed(name.map_or(&[], |name| name.as_bytes()), hash);
        let userless_hash = extend_hash(extend_hash(fingerprint, item), id);
        self.userless_row_hasher.update(&userless_hash.to_le_bytes());
        self.row_hasher.update(&extend_hash(userless_hash, user).to_le_bytes());
        self.row_count += 1;
        self.has_user |= user.is_some();
        self.has_time |= time.is_some();
    }

    /// Within `scope`, a key belongs to one `owner`.
    fn record_id(&mut self, id: Option<&str>, scope: &str, owner: u64) {
        if let Some(id) = id.filter(|_| self.columns.has_generic_id_column) {
            self.has_shared_id |= *self.id_owners.entry(hash_key((scope, id))).or_insert(owner) != owner;
            let row_numbers = self.line_count..=self.line_count + 1;
            self.has_id_besides_row_number |= !id.parse().is_ok_and(|number: u64| row_numbers.contains(&number));
        }
        self.skip_row();
    }
}
