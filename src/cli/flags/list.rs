//! The flags that all lists share.

use std::path::PathBuf;

use clap::Args;
use parvecmf::{
    ListOptions,
    input::{self, Field},
};

use crate::cli::error::Result;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "List options")]
pub struct PageFlags {
    /// The length of each list
    #[arg(short, default_value_t = 5)]
    n: usize,
    /// Skip this many top results
    #[arg(long, default_value_t = 0, value_name = "N")]
    offset: usize,
    /// List only the items in this file, one per line
    #[arg(long, value_name = "FILE")]
    only: Option<PathBuf>,
    /// Exclude the items, or the user,item pairs, in this file
    #[arg(long, value_name = "FILE")]
    exclude: Option<PathBuf>,
}

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "List options")]
pub struct FilterFlags {
    #[command(flatten)]
    page: PageFlags,
    /// List only items of this catalogue category, or of any of these (repeatable)
    #[arg(long, value_name = "NAME")]
    category: Vec<String>,
    /// List only items of this brand, or of any of these (repeatable)
    #[arg(long, value_name = "NAME")]
    brand: Vec<String>,
    /// List only items that cost at least this
    #[arg(long, value_name = "X")]
    min_price: Option<f64>,
    /// List only items that cost at most this
    #[arg(long, value_name = "X")]
    max_price: Option<f64>,
    /// List at most this many items of any one category
    #[arg(long, value_name = "N")]
    per_category: Option<usize>,
    /// List every variant of a product, not just the best
    #[arg(long)]
    all_variants: bool,
}

impl PageFlags {
    /// `id_field` is [`Field::User`] for lists of users, and [`Field::Item`] for lists of items.
    pub fn into_list_options(self, id_field: Field) -> Result<ListOptions> {
        let read_excluded = if id_field == Field::User { input::read_excluded_users } else { input::read_exclusions };
        Ok(ListOptions {
            n: self.n,
            offset: self.offset,
            only: self.only.map(|file| input::read_ids(&file.into(), id_field)).transpose()?,
            exclude: self.exclude.map(|file| read_excluded(&file.into())).transpose()?.unwrap_or_default(),
            ..ListOptions::default()
        })
    }
}

impl FilterFlags {
    pub fn into_list_options(self, id_field: Field) -> Result<ListOptions> {
        let Self { page, category, brand, min_price, max_price, per_category, all_variants } = self;
        Ok(ListOptions {
            category,
            brand,
            min_price,
            max_price,
            per_category,
            all_variants,
            ..page.into_list_options(id_field)?
        })
    }
}
