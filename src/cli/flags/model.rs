//! The flags for model settings, each of which also accepts `auto`.

use std::{fmt::Display, str::FromStr};

use clap::Args;
use parvecmf::{Combine, ModelKind, Paragraph, SettingOverrides, SettingValue};
use strum::VariantArray;

use crate::cli::error::{CliError, Result};

fn parse_number<T: FromStr>(text: &str) -> Result<SettingValue<T>, T::Err> {
    text.parse()
}

fn parse_variant<T: FromStr + VariantArray + Display>(text: &str) -> Result<SettingValue<T>, String> {
    let names = Vec::from_iter(T::VARIANTS.iter().map(T::to_string));
    text.to_lowercase().parse().map_err(|_| format!("expected {} or auto", names.join(", ")))
}

macro_rules! define_model_flags {
    ($($(#[$doc:meta])* $name:ident: $value:ty = $parser:ident($value_name:literal);)*) => {
        #[derive(Args)]
        #[group(skip)]
        #[command(next_help_heading = "Model settings (`auto` resets a saved value)")]
        pub struct ModelFlags {
            /// Dimensions of all vectors; evaluate accepts a list, such as 10,20,50 [default: 64]
            #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_number::<usize>)]
            pub dims: Vec<SettingValue<usize>>,
            $(
                $(#[$doc])*
                #[arg(long, value_name = $value_name, value_parser = $parser::<$value>)]
                $name: Option<SettingValue<$value>>,
            )*
        }

        impl ModelFlags {
            pub fn to_overrides_without_dims(&self) -> SettingOverrides {
                SettingOverrides { dims: None, $($name: self.$name,)* }
            }

            /// Fails if `--dims` has more than one value.
            pub fn to_overrides(&self) -> Result<SettingOverrides> {
                if let count @ 2.. = self.dims.len() {
                    return Err(CliError::Usage(format!("--dims has {count} values, but only evaluate accepts a list")));
                }
                Ok(SettingOverrides { dims: self.dims.first().copied(), ..self.to_overrides_without_dims() })
            }
        }
    };
}

define_model_flags! {
    /// The tuned blend, or ParVecMF as published [default: blend]
    model: ModelKind = parse_variant("blend|paper");
    /// Context words on each side; 0 selects PV-DBOW [default: 5]
    window: usize = parse_number("N");
    /// How context vectors are combined [default: mean]
    combine: Combine = parse_variant("mean|concat");
    /// Which texts share a paragraph vector in training
    paragraph: Paragraph = parse_variant("item|review");
    /// Ignore words with fewer occurrences [default: 1]
    min_count: usize = parse_number("N");
    /// Subsampling threshold for frequent words [default: 1e-4]
    sample: f64 = parse_number("X");
    /// Training epochs over the text
    epochs: usize = parse_number("N");
    /// Epochs to infer the vector of a text
    infer_epochs: usize = parse_number("N");
    /// Iterations of alternating least squares
    iterations: usize = parse_number("N");
    /// Regularization of user factors toward their prior
    lambda_user: f32 = parse_number("X");
    /// Regularization of item factors toward their prior
    lambda_item: f32 = parse_number("X");
    /// Confidence in a rated pair
    confidence_rated: f32 = parse_number("X");
    /// Confidence that an unrated pair is 0
    confidence_unrated: f32 = parse_number("X");
    /// Scale of the text priors; 0 disables them
    prior_strength: f32 = parse_number("X");
    /// Seed for all random number generators [default: 1]
    seed: u64 = parse_number("N");
}
