//! The methods of [`Reader`] for status, exports and evaluation.

use super::{
    evaluate::run_evaluation,
    export::{VectorKind, VectorRow, export_vectors},
    status::{Status, read_status},
};
use crate::{
    Error, EvaluateOptions, Evaluation, Event, Progress, Result, Review,
    engine::reader::Reader,
    store::{EventRepository, ReviewRepository},
};

impl Reader {
    /// Returns the store's size and freshness. If no model can be opened, [`Status::advice`] gives the reason.
    pub fn status(&self) -> Result<Status> {
        read_status(&self.pool)
    }

    /// Scores models on the stored reviews, in memory, without blocking writers or modifying the serving model. The
    /// result is appended to the history if the store is writable.
    pub fn evaluate(&self, options: &EvaluateOptions, progress: &dyn Progress) -> Result<Evaluation> {
        run_evaluation(&self.pool, options, progress)
    }

    /// Passes the current version of each review to `on_review`, unmodified and in ingest order.
    pub fn export_reviews<E: From<Error>>(&self, mut on_review: impl FnMut(Review) -> Result<(), E>) -> Result<(), E> {
        self.export_numbered_reviews(|_, review| on_review(review))
    }

    /// Like [`Self::export_reviews`], and also passes each review's [`ReviewRef::Number`](crate::ReviewRef::Number).
    pub fn export_numbered_reviews<E: From<Error>>(
        &self,
        mut on_review: impl FnMut(u32, Review) -> Result<(), E>,
    ) -> Result<(), E> {
        ReviewRepository::new(&*self.pool.lease_database()?).for_each_review(|id, review| on_review(id.0, review))
    }

    /// Passes each event to `on_event`, in ingest order.
    pub fn export_events<E: From<Error>>(&self, on_event: impl FnMut(Event) -> Result<(), E>) -> Result<(), E> {
        EventRepository::new(&*self.pool.lease_database()?).for_each_event(on_event)
    }

    /// Passes the shape and then each vector to `on_row`. A text with no word in the vocabulary has no text vector.
    pub fn export_vectors<E: From<Error>>(
        &self,
        kind: VectorKind,
        on_row: impl FnMut(VectorRow<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        export_vectors(&self.pool.take_snapshot()?, kind, on_row)
    }
}
