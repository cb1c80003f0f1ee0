//! The list of required tables, against the tables that training and updates write.

use std::collections::BTreeSet;

use strum::VariantArray;

use crate::{
    EventKind, Review, Silent,
    id::{EventId, UserId},
    interactions::{CatalogItem, Dataset, DatasetView, EventRecord, Feedback, ITEM_BACKLOGS, Observation},
    model::{Method, Model, Trainer, TrainingConfig, append_in_memory, tables::list_required_tables},
    table::Tables,
    testing::{SAMPLE_GENERATOR, build_dataset, fit_model, make_settings},
};

const REVIEW_COUNT: usize = 80;

/// Returns the sample reviews, followed by one event of `event_kind` for each of them.
fn build_mixed_dataset(has_text: bool, has_times: bool, event_kind: Option<EventKind>, has_catalog: bool) -> Dataset {
    let reviews = SAMPLE_GENERATOR.iter().step_by(30).take(REVIEW_COUNT).map(|review| Review {
        time: review.time.filter(|_| has_times),
        summary: String::new(),
        text: if has_text { review.text } else { String::new() },
        ..review
    });
    let (mut data, _) = build_dataset(reviews);
    let reviews = data.observations.clone();
    if let Some(kind) = event_kind {
        data.observations.extend((1..).zip(&reviews).map(|(id, &review)| {
            let feedback = Feedback::Event(EventRecord::new(EventId(id), kind, Some(u64::from(id) << 8), None));
            Observation { feedback, ..review }
        }));
    }
    if has_catalog {
        let items = BTreeSet::from_iter(reviews.iter().map(|review| review.item));
        data.catalog_items = Vec::from_iter(items.into_iter().map(|item| CatalogItem {
            item,
            document_index: None,
            has_description: false,
            price: Some(1.0),
            title_hashes: vec![u64::from(item.0 % 5)],
            category_hashes: vec![1],
            group_hash: None,
            load_number: 1,
        }));
    }
    data
}

fn copy_without_table(model: &Model, excluded_name: &str) -> Model {
    let mut tables = Tables::default();
    for (name, field_types, block) in model.tables().iter_merged().filter(|&(name, ..)| name != excluded_name) {
        tables.put_by_name(name.to_owned().into(), field_types.to_owned().into(), block);
    }
    Model::new(model.meta.clone(), tables)
}

#[test]
fn training_writes_exactly_the_required_tables() {
    for flags in 0..8 {
        let [has_text, has_times, has_catalog] = [1, 2, 4].map(|mask| flags & mask != 0);
        for event_kind in [None, Some(EventKind::View), Some(EventKind::Purchase)] {
            let data = build_mixed_dataset(has_text, has_times, event_kind, has_catalog);
            for &method in Method::VARIANTS {
                let config = TrainingConfig::new(method, make_settings());
                let model = Trainer::new(&config, &Silent).fit_subset(&data, data.as_view()).unwrap();
                let written = model.tables().iter_merged().map(|(name, field_types, _)| (name, field_types));
                let required =
                    list_required_tables(&model.meta).into_iter().map(|table| (table.name, table.field_types));
                assert_eq!(
                    BTreeSet::from_iter(written),
                    BTreeSet::from_iter(required),
                    "{method}, text {has_text}, times {has_times}, catalogue {has_catalog}, events {event_kind:?}"
                );
            }
        }
    }
}

#[test]
fn first_events_and_catalog_leave_no_required_table_missing() {
    for method in [Method::Blend, Method::Paper] {
        for event_kind in [EventKind::View, EventKind::Purchase] {
            let data = build_mixed_dataset(true, true, Some(event_kind), true);
            let (reviews, events) = data.observations.split_at(REVIEW_COUNT);
            let training = DatasetView { observations: reviews, catalog_items: &[] };
            let trained =
                Trainer::new(&TrainingConfig::new(method, make_settings()), &Silent).fit_subset(&data, training);
            let mut model = trained.unwrap();

            // A guest's event writes no user row, so it creates fewer tables than the other events.
            let guest_event = [Observation { user: UserId::GUEST, ..events[0] }];
            let catalog_items = Vec::from_iter(data.catalog_items.iter().map(|entry| entry.item));
            for (observations, updated_items) in
                [(&guest_event[..], &[][..]), (&events[1..], &[]), (&[], &catalog_items)]
            {
                model = append_in_memory(model, &data, DatasetView { observations, ..data.as_view() }, updated_items)
                    .unwrap();
                assert_eq!(model.find_missing_table(), None, "{method}, {event_kind:?}");
            }
            assert_eq!(copy_without_table(&model, ITEM_BACKLOGS.name).find_missing_table(), None);
        }
    }
}

#[test]
fn absent_or_mistyped_table_is_reported_by_name() {
    let model = fit_model(&build_mixed_dataset(true, true, Some(EventKind::Purchase), true), &make_settings());
    assert_eq!(model.find_missing_table(), None);
    for (name, _, block) in model.tables().iter_merged() {
        let mut damaged = copy_without_table(&model, name);
        assert_eq!(damaged.find_missing_table(), Some(name));
        damaged.tables_mut().put_by_name(name.to_owned().into(), "bb".into(), block);
        assert_eq!(damaged.find_missing_table(), Some(name));
    }
}

#[test]
fn model_with_unknown_signals_requires_no_tables() {
    let mut meta = fit_model(&build_mixed_dataset(false, false, None, false), &make_settings()).meta;
    meta.ranking.personal.unknown_weights.push(("retired".into(), 1.0));
    assert_eq!(Model::new(meta, Tables::default()).find_missing_table(), None);
}
