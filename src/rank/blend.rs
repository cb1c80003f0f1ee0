//! The linear model over signals.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::features::{Signal, signals};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlendTerm {
    pub signal: &'static Signal,
    pub weight: f32,
}

/// A weighted sum of signals. It is serialized as a list of pairs of a signal name and a weight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blend {
    pub terms: Vec<BlendTerm>,
    /// The stored weights of signals that this release does not define.
    pub unknown_weights: Vec<(String, f32)>,
}

impl Blend {
    pub fn from_weights(weights: impl IntoIterator<Item = (&'static Signal, f32)>) -> Self {
        let terms = weights.into_iter().map(|(signal, weight)| BlendTerm { signal, weight });
        Self { terms: terms.collect(), unknown_weights: Vec::new() }
    }

    fn from_names(weights: impl IntoIterator<Item = (String, f32)>) -> Self {
        let mut blend = Self::default();
        for (name, weight) in weights {
            match signals::iter_all().find(|signal| signal.name == name) {
                Some(signal) => blend.terms.push(BlendTerm { signal, weight }),
                None => blend.unknown_weights.push((name, weight)),
            }
        }
        blend
    }

    pub fn iter_signals(&self) -> impl Iterator<Item = &'static Signal> {
        self.terms.iter().map(|term| term.signal)
    }

    pub fn find_term_index(&self, signal: &Signal) -> Option<usize> {
        self.terms.iter().position(|term| term.signal == signal)
    }

    /// 0 if the blend does not include `signal`.
    pub fn get_weight(&self, signal: &Signal) -> f32 {
        self.find_term_index(signal).map_or(0.0, |index| self.terms[index].weight)
    }
}

impl Serialize for Blend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let term_weights = self.terms.iter().map(|term| (term.signal.name, term.weight));
        let unknown_weights = self.unknown_weights.iter().map(|(name, weight)| (name.as_str(), *weight));
        serializer.collect_seq(term_weights.chain(unknown_weights))
    }
}

impl<'de> Deserialize<'de> for Blend {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from_names)
    }
}
