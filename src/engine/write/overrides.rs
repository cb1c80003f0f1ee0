//! Model settings as a front end gives them: each is absent, `auto` or a value.

use std::str::FromStr;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _},
};
use serde_json::{Map, Value};

use crate::{Combine, ModelKind, Paragraph, Settings};

/// The value that a request gives a setting. In JSON, `null` and `"auto"` are [`Self::Auto`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingValue<T> {
    /// Resets the setting to its default, or lets the training choose it.
    Auto,
    /// Fixes the setting.
    Fixed(T),
}

impl<T> SettingValue<T> {
    /// `U` is `T`, or `Option<T>` for a setting that the training can choose.
    pub(super) fn resolve_value<U: From<T>>(self, default: U) -> U {
        match self {
            Self::Auto => default,
            Self::Fixed(value) => value.into(),
        }
    }
}

impl<T: DeserializeOwned> SettingValue<T> {
    /// The error message names the setting `name` and its value.
    pub(super) fn from_json(name: &str, value: &Value) -> Result<Self, String> {
        if value.is_null() || value == "auto" {
            return Ok(Self::Auto);
        }
        T::deserialize(value).map(Self::Fixed).map_err(|cause| format!("{name} cannot be {value}: {cause}"))
    }
}

impl<T: FromStr> FromStr for SettingValue<T> {
    type Err = T::Err;

    /// Parses `auto`, or else a `T`.
    fn from_str(text: &str) -> Result<Self, T::Err> {
        if text == "auto" { Ok(Self::Auto) } else { text.parse().map(Self::Fixed) }
    }
}

macro_rules! define_setting_overrides {
    ($($name:ident: $value:ty,)*) => {
        /// Changes to a store's saved [`Settings`]. A field that is `None`, or absent from the JSON object, keeps its
        /// saved value.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct SettingOverrides {
            $(
                #[doc = concat!("Overrides [`Settings::", stringify!($name), "`].")]
                pub $name: Option<SettingValue<$value>>,
            )*
        }

        impl SettingOverrides {
            /// Returns `saved` with these overrides applied. The result is not validated.
            pub fn apply_to(&self, saved: &Settings) -> Settings {
                let defaults = Settings::default();
                Settings { $($name: self.$name.map_or(saved.$name, |value| value.resolve_value(defaults.$name)),)* }
            }

            fn set_from_json(&mut self, name: &str, value: &Value) -> Result<(), String> {
                match name {
                    $(stringify!($name) => self.$name = Some(SettingValue::from_json(name, value)?),)*
                    _ => return Err(format!("unknown argument or setting {name:?}")),
                }
                Ok(())
            }
        }
    };
}

define_setting_overrides! {
    model: ModelKind,
    dims: usize,
    window: usize,
    combine: Combine,
    min_count: usize,
    sample: f64,
    seed: u64,
    paragraph: Paragraph,
    epochs: usize,
    infer_epochs: usize,
    iterations: usize,
    lambda_user: f32,
    lambda_item: f32,
    confidence_rated: f32,
    confidence_unrated: f32,
    prior_strength: f32,
}

impl<'de> Deserialize<'de> for SettingOverrides {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut overrides = Self::default();
        for (name, value) in Map::deserialize(deserializer)? {
            overrides.set_from_json(&name, &value).map_err(D::Error::custom)?;
        }
        Ok(overrides)
    }
}
