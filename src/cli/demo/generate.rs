//! `generate`.

use clap::Args;
use parvecmf::Generator;

use crate::cli::{
    context::Context,
    error::{CliError, Result},
    output::records::{ReviewPrinter, print_events},
};

/// Print synthetic reviews or orders with latent user preferences, for tests and benchmarks
#[derive(Args)]
#[command(after_help = "Examples:
  parvecmf generate --times 0.01 --format csv > small.csv
  parvecmf generate --reviews 20000 --users 2000 --items 300 --format json
  parvecmf generate --times 0.01 --events 50000 --format csv > orders.csv")]
pub struct GenerateCommand {
    /// The size, as a multiple of FineFoods: 568,454 reviews, 256,059 users and 74,258 items
    #[arg(long, default_value_t = 0.01, value_name = "X")]
    times: f64,
    /// Number of reviews; overrides --times
    #[arg(long, value_name = "N")]
    reviews: Option<usize>,
    /// Number of users; overrides --times
    #[arg(long, value_name = "N")]
    users: Option<usize>,
    /// Number of items; overrides --times
    #[arg(long, value_name = "N")]
    items: Option<usize>,
    /// The mean number of words in a review
    #[arg(long, default_value_t = 80, value_name = "N")]
    words: u16,
    /// Print this many orders, views and returns of the same users and items, instead of the reviews
    #[arg(long, value_name = "N")]
    events: Option<usize>,
    /// Seed of the random number generator
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
}

impl GenerateCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        if !(0.0..=100.0).contains(&self.times) {
            return Err(CliError::Usage(format!("--times must be from 0 to 100, not {}", self.times)));
        }
        let defaults = Generator::finefoods(self.times);
        let generator = Generator {
            reviews: self.reviews.unwrap_or(defaults.reviews),
            users: self.users.unwrap_or(defaults.users),
            items: self.items.unwrap_or(defaults.items),
            words: self.words.into(),
            seed: self.seed,
            ..defaults
        };
        if let Some(count) = self.events {
            return print_events(&mut context.output, |print_event| generator.events(count).try_for_each(print_event));
        }
        let mut rows = ReviewPrinter::new(&mut context.output, &[])?;
        generator.iter().try_for_each(|review| rows.write_review(&review))?;
        rows.flush()
    }
}
