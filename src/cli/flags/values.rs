//! Flag values: enum variants, and ids from arguments or files.

use std::{fmt::Display, path::PathBuf, str::FromStr};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use parvecmf::input::{self, Field};
use strum::VariantArray;

use crate::cli::error::Result;

/// Builds a parser that accepts the variant names of `T`, and lists them in the help.
pub fn build_enum_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Display + FromStr<Err = strum::ParseError> + Clone + Send + Sync,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(T::to_string)).try_map(|name| name.parse())
}

/// Returns `ids`, followed by the ids of `field` in `file`.
pub fn collect_ids(mut ids: Vec<String>, file: Option<PathBuf>, field: Field) -> Result<Vec<String>> {
    ids.extend(file.map(|file| input::read_ids(&file.into(), field)).transpose()?.into_iter().flatten());
    Ok(ids)
}
