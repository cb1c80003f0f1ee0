//! Maps fields to column indices, from overrides, saved layouts and column name aliases.

use super::aliases::{self, RankedAliases, normalize_name};
use crate::input::{Field, Format, InputError, Layout};

/// The fields of one kind of file.
#[derive(Clone, Copy)]
pub struct FileSchema<'a> {
    /// Prefix of the schema's layout keys, which are stored. The empty name matches review and event layouts.
    pub name: &'static str,
    pub required: &'a [Field],
    pub optional: &'a [Field],
    /// Optional fields that are no evidence of a table's header or kind, and whose aliases never fail a file.
    pub auxiliary: &'a [Field],
    /// Returns the ranked column name aliases of a field.
    pub aliases: fn(Field) -> RankedAliases,
    /// The field that a column named `id` maps to, at the lowest rank.
    pub generic_id_field: Option<Field>,
    /// Lists accept no read options, and their header is optional.
    pub is_list: bool,
}

/// The column index of each mapped field.
#[derive(Clone, Copy, Default)]
pub struct ColumnMapping([Option<usize>; Field::ALL.len()]);

impl ColumnMapping {
    pub fn get_column(&self, field: Field) -> Option<usize> {
        self.0[field as usize]
    }

    pub fn set_column(&mut self, field: Field, column: Option<usize>) {
        self.0[field as usize] = column;
    }
}

/// A schema with the column overrides and saved layouts that apply to it.
#[derive(Clone, Copy)]
pub struct ColumnSpec<'a> {
    pub schema: FileSchema<'a>,
    /// Column overrides of this call.
    pub overrides: &'a [(Field, String)],
    /// Layouts of earlier files, of every schema.
    pub saved_layouts: &'a [Layout],
}

impl<'a> ColumnSpec<'a> {
    pub fn for_list(required: &'a [Field], optional: &'a [Field], generic_id_field: Option<Field>) -> Self {
        let schema = FileSchema {
            name: "list",
            required,
            optional,
            auxiliary: &[],
            aliases: aliases::get_event_aliases,
            generic_id_field,
            is_list: true,
        };
        Self { schema, overrides: &[], saved_layouts: &[] }
    }

    pub fn iter_fields(&self) -> impl Iterator<Item = Field> + use<'a> {
        self.iter_main_fields().chain(self.schema.auxiliary.iter().copied())
    }

    /// Yields the fields that are not auxiliary.
    pub fn iter_main_fields(&self) -> impl Iterator<Item = Field> + use<'a> {
        self.schema.required.iter().chain(self.schema.optional).copied()
    }

    /// Yields the saved layouts of this schema, oldest first.
    pub fn iter_layouts(&self) -> impl DoubleEndedIterator<Item = &'a Layout> + use<'a> {
        let name = self.schema.name;
        let is_same_schema = move |kind: &str| kind == name || (name.is_empty() && kind != "catalog");
        self.saved_layouts.iter().filter(move |layout| layout.key.split('/').next().is_some_and(is_same_schema))
    }

    pub fn check_override_fields(&self) -> Result<(), InputError> {
        let fields: Vec<_> = self.iter_fields().collect();
        match self.overrides.iter().find(|(field, name)| !fields.contains(field) && !name.is_empty()) {
            Some(&(field, _)) => Err(InputError::ForeignField { field, fields }),
            None => Ok(()),
        }
    }

    /// Yields the column overrides of this call, then those of the saved layouts.
    pub fn iter_all_overrides(&self) -> impl Iterator<Item = &'a (Field, String)> + use<'a> {
        self.overrides.iter().chain(self.iter_layouts().flat_map(|layout| &layout.columns))
    }

    fn is_catalog(&self) -> bool {
        self.schema.generic_id_field == Some(Field::Item) && !self.schema.is_list
    }

    pub fn rank_name(&self, field: Field, name: &str) -> Option<usize> {
        aliases::find_alias_rank((self.schema.aliases)(field), name)
            .or((name == "id" && self.schema.generic_id_field == Some(field)).then_some(usize::MAX))
    }

    /// Returns the main fields for which `columns` has an alias or an override.
    pub fn match_fields(&self, columns: &[String]) -> Vec<Field> {
        let names = aliases::normalize_columns(columns);
        self.iter_main_fields()
            .filter(|&field| {
                names.iter().any(|name| self.rank_name(field, name).is_some())
                    || self.iter_all_overrides().any(|(overridden_field, name)| {
                        *overridden_field == field && !find_columns(columns, name).is_empty()
                    })
            })
            .collect()
    }

    /// Whether a directory or archive member looks like a table of this schema. An error in such a member fails the
    /// whole read; other members are skipped.
    pub fn matches_schema(&self, columns: &[String]) -> bool {
        let matched_fields = self.match_fields(columns);
        let required_count = self.schema.required.iter().filter(|field| matched_fields.contains(field)).count();
        let names = aliases::normalize_columns(columns);
        let has_alias = |field| {
            names.iter().any(|name| aliases::find_alias_rank(aliases::get_default_aliases(field), name).is_some())
        };
        if self.is_catalog() {
            return required_count == 1 && !(has_alias(Field::User) && has_alias(Field::Rating));
        }
        // A product or customer table may have a mean rating column.
        let has_pairs = matched_fields.contains(&Field::User) && matched_fields.contains(&Field::Item);
        let is_side_table = !has_pairs
            && !has_alias(Field::Text)
            && [Field::Title, Field::Category, Field::Price, Field::Brand].into_iter().any(has_alias);
        required_count >= self.schema.required.len().min(2) && (self.schema.is_list || !is_side_table)
    }

    /// Returns the secondary columns of each field, in order of rank. `names` are normalised.
    pub fn find_secondary_columns(&self, names: &[String]) -> Vec<(Field, usize)> {
        let mut secondary_columns = Vec::new();
        for field in self.iter_fields().filter(|&field| field != Field::Item || self.is_catalog()) {
            let ranks = names.iter().map(|name| aliases::find_alias_rank(aliases::get_secondary_aliases(field), name));
            secondary_columns.extend(ranks.zip(0..).filter_map(|(rank, column)| Some((rank?, field, column))));
        }
        secondary_columns.sort_unstable();
        secondary_columns.into_iter().map(|(_, field, column)| (field, column)).collect()
    }

    /// Maps each field to one of `columns`. `overrides` take precedence over aliases.
    pub fn map_columns(
        &self,
        file: &str,
        columns: &[String],
        overrides: &[(Field, String)],
    ) -> Result<ColumnMapping, InputError> {
        let names = aliases::normalize_columns(columns);
        let flags = !self.schema.is_list;
        let mut mapping = ColumnMapping::default();
        let mut missing = Vec::new();
        let overridden_columns = self.find_reserved_columns(columns, &names, overrides);
        for field in self.iter_fields() {
            let matched_columns = match overrides.iter().rfind(|(overridden, _)| *overridden == field) {
                Some((_, name)) if name.is_empty() => Vec::new(),
                Some((_, name)) => Some(find_columns(columns, name))
                    .filter(|matched_columns| !matched_columns.is_empty())
                    .ok_or_else(|| {
                        let (file, name, columns) = (file.to_owned(), name.clone(), columns.to_vec());
                        InputError::UnknownColumn { file, field, name, columns }
                    })?,
                None => self.find_best_alias_columns(field, &names, &overridden_columns),
            };
            match matched_columns[..] {
                [] if self.schema.required.contains(&field) => missing.push(field),
                [] | [_] => mapping.set_column(field, matched_columns.first().copied()),
                _ if field == Field::Id || self.schema.auxiliary.contains(&field) => {
                    mapping.set_column(field, resolve_tie(field, &matched_columns))
                }
                // The other candidates are read as secondary columns.
                [first, ..] if matches!(field, Field::Status | Field::Category) => {
                    mapping.set_column(field, Some(first))
                }
                _ => {
                    let candidates = matched_columns.iter().map(|&column| columns[column].clone()).collect();
                    let (file, columns) = (file.to_owned(), columns.to_vec());
                    return Err(InputError::AmbiguousColumn { file, field, candidates, columns, flags });
                }
            }
        }
        if missing.is_empty() {
            return Ok(mapping);
        }
        Err(InputError::MissingColumns { file: file.to_owned(), fields: missing, columns: columns.to_vec(), flags })
    }

    /// Maps one auxiliary field as [`Self::map_columns`] does, without failing on an ambiguity in another field.
    pub fn map_auxiliary_field(
        &self,
        field: Field,
        columns: &[String],
        overrides: &[(Field, String)],
    ) -> Option<usize> {
        let names = aliases::normalize_columns(columns);
        let matched_columns = match overrides.iter().rfind(|(overridden, _)| *overridden == field) {
            Some((_, name)) => find_columns(columns, name),
            None => {
                self.find_best_alias_columns(field, &names, &self.find_reserved_columns(columns, &names, overrides))
            }
        };
        resolve_tie(field, &matched_columns)
    }

    /// Returns the columns that `overrides` withhold from other fields. An alias of `updated_at` is not withheld by an
    /// override of that field or of the time, since one column may be both.
    fn find_reserved_columns(&self, columns: &[String], names: &[String], overrides: &[(Field, String)]) -> Vec<usize> {
        let find_override_columns = |(field, name): &(Field, String)| {
            let is_time = matches!(field, Field::Time | Field::UpdatedAt);
            find_columns(columns, name)
                .into_iter()
                .filter(move |&column| !is_time || self.rank_name(Field::UpdatedAt, &names[column]).is_none())
        };
        overrides.iter().flat_map(find_override_columns).collect()
    }

    /// Returns the columns whose normalised names tie for the best alias rank of `field`, ignoring `excluded_columns`.
    fn find_best_alias_columns(&self, field: Field, names: &[String], excluded_columns: &[usize]) -> Vec<usize> {
        let all_columns = || 0..names.len();
        let get_rank =
            |column: usize| self.rank_name(field, &names[column]).filter(|_| !excluded_columns.contains(&column));
        let best_rank = all_columns().filter_map(get_rank).min();
        let mut tied_columns: Vec<_> =
            all_columns().filter(|&column| best_rank.is_some() && get_rank(column) == best_rank).collect();
        // Next to a weaker alias or `sku`, a column named `id` may be the real id or a row number, so it also ties.
        let is_weak_match = |&column: &usize| names[column] != "id" && (best_rank > Some(0) || names[column] == "sku");
        if tied_columns.iter().any(is_weak_match) {
            tied_columns.extend(all_columns().filter(|&column| names[column] == "id" && get_rank(column).is_some()));
        }
        let is_superseded =
            |column: usize| tied_columns.iter().any(|&other| aliases::is_superseded_by(&names[column], &names[other]));
        tied_columns.iter().copied().filter(|&column| !is_superseded(column)).collect()
    }

    /// Builds the stored key `schema/family/sorted,column,names`. Keyed formats (JSON, SNAP blocks) use only the
    /// required columns, since their rows may omit optional keys.
    pub fn build_layout_key(&self, format: Format, columns: &[String], mapping: &ColumnMapping) -> String {
        let is_required = |column| self.schema.required.iter().any(|&field| mapping.get_column(field) == Some(column));
        let key_columns = (0..columns.len()).filter(|&column| !format.has_keys() || is_required(column));
        let mut names: Vec<_> =
            key_columns.map(|column| normalize_name(&columns[column])).filter(|name| !name.is_empty()).collect();
        names.sort();
        format!("{}/{}/{}", self.schema.name, format.get_layout_family(), names.join(","))
    }

    /// Finds the most recent saved layout that matches `columns`.
    pub fn find_layout(&self, format: Format, columns: &[String]) -> Option<&'a Layout> {
        let layout_key = self.build_layout_key(format, columns, &ColumnMapping::default());
        let (column_list, names) =
            (layout_key.rsplit('/').next(), Vec::from_iter(columns.iter().map(|name| normalize_name(name))));
        let is_match = |saved_columns: &str| match format.has_keys() {
            true => saved_columns.split(',').all(|name| names.iter().any(|present| present == name)),
            false => column_list == Some(saved_columns),
        };
        self.iter_layouts().rfind(|layout| match layout.key.split('/').collect::<Vec<_>>()[..] {
            [_, family, saved_columns] => family == format.get_layout_family() && is_match(saved_columns),
            _ => false,
        })
    }
}

/// Selects a column for an id or an auxiliary field. An ambiguous id is left unmapped, since a wrong one merges rows.
fn resolve_tie(field: Field, columns: &[usize]) -> Option<usize> {
    columns.first().copied().filter(|_| field != Field::Id || columns.len() == 1)
}

/// Returns the indices of the columns named exactly `name` or, if there are none, of those equal after normalisation.
pub fn find_columns(columns: &[String], name: &str) -> Vec<usize> {
    let filter_columns = |is_match: &dyn Fn(&str) -> bool| {
        (0..columns.len()).filter(|&index| is_match(&columns[index])).collect::<Vec<_>>()
    };
    let (exact, normalized_name) = (filter_columns(&|column| !name.is_empty() && column == name), normalize_name(name));
    if exact.is_empty() && !normalized_name.is_empty() {
        filter_columns(&|column| normalize_name(column) == normalized_name)
    } else {
        exact
    }
}
