//! Runs an evaluation on a store.

use std::time::Duration;

use foldhash::HashMap;

use crate::{
    EvaluateOptions, Evaluation, Invalid, Operation, Progress, Result,
    eval::{Evaluator, ExternalInputs, ExternalLists, HeldOutRow},
    id::{ItemId, UserId},
    interactions::Dataset,
    store::{
        AccessMode, Database, DatasetRepository, HistoryRepository, ItemRepository, NameRepository, NamedId,
        ReaderPool, StateRepository, require_memory_to_train,
    },
};

pub fn run_evaluation(pool: &ReaderPool, options: &EvaluateOptions, progress: &dyn Progress) -> Result<Evaluation> {
    let database = pool.lease_database()?;
    let state = StateRepository::new(&database).read_state()?;
    let configs = options.build_training_configs(&state.settings)?;
    if let Some(largest) = configs.iter().max_by_key(|config| config.settings.dims) {
        require_memory_to_train(&database, &largest.settings)?;
    }
    let data = DatasetRepository::new(&database).load_dataset(&state, progress)?;
    let inputs = resolve_external_inputs(&database, &data, options)?;
    drop(database);
    let get_item_label = |item| {
        let label = ItemRepository::new(&*pool.lease_database()?).find_item_label(item)?;
        Ok(label.map(|(name, title)| title.unwrap_or(name)).unwrap_or_default())
    };
    let serving_method = options.settings.as_ref().unwrap_or(&state.settings).model.into();
    let evaluation =
        Evaluator { data: &data, options, inputs: &inputs, serving_method, get_item_label: &get_item_label, progress }
            .evaluate_configs(&configs)?;
    let save_to_history = |database: Database| {
        database.run_transaction(|| HistoryRepository::new(&database).record_run(Operation::Evaluate, &evaluation))?;
        database.checkpoint_wal(Duration::ZERO)
    };
    if let Err(cause) = Database::open(&pool.directory, AccessMode::Write).and_then(save_to_history) {
        progress.notice(&format!("this evaluation is not saved in the history: {cause}"));
    }
    Ok(evaluation)
}

/// Converts the user and item names of `options.test` and `options.lists` to ids.
fn resolve_external_inputs(database: &Database, data: &Dataset, options: &EvaluateOptions) -> Result<ExternalInputs> {
    let (mut users, mut items) = (IdResolver::<UserId>::new(database, data), IdResolver::<ItemId>::new(database, data));
    let mut inputs = ExternalInputs::default();
    for row in &options.test {
        if let Some(rating) = row.rating.filter(|&rating| !data.scale.contains(rating)) {
            let (value, reason) = (
                format!("rows with the rating {rating}"),
                format!("it lies outside the store's scale, {}", data.scale),
            );
            return Err(Invalid::Value { name: "test".into(), value, reason }.into());
        }
        let user = row.user.as_ref().map_or(Ok(UserId::GUEST), |user| users.resolve_id(user))?;
        inputs.test.push(HeldOutRow {
            user,
            item: items.resolve_id(&row.item)?,
            rating: row.rating.map(|rating| rating as f32),
        });
    }
    if let Some(pairs) = &options.lists {
        let lists = inputs.lists.insert(ExternalLists::default());
        for (user, item) in pairs {
            lists.entry(users.resolve_id(user)?).or_default().push(items.resolve_id(item)?);
        }
    }
    Ok(inputs)
}

/// Resolves names to ids. A name that is not in the store gets a new id above `last_id`, for which no model has a row.
struct IdResolver<'a, K> {
    database: &'a Database,
    resolved_ids: HashMap<&'a str, K>,
    last_id: u32,
}

impl<'a, K: NamedId> IdResolver<'a, K> {
    fn new(database: &'a Database, data: &Dataset) -> Self {
        Self { database, resolved_ids: HashMap::default(), last_id: K::from_last_ids(data.last_ids).number() }
    }

    fn resolve_id(&mut self, name: &'a str) -> Result<K> {
        if let Some(&id) = self.resolved_ids.get(name) {
            return Ok(id);
        }
        let id = NameRepository::new(self.database).find_id(name)?.unwrap_or_else(|| {
            self.last_id += 1;
            K::new(self.last_id)
        });
        Ok(*self.resolved_ids.entry(name).or_insert(id))
    }
}
