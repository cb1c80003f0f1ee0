//! Synthetic reviews and orders with known user preferences, for demos, tests and benchmarks.

use foldhash::HashSet;
use rand::RngExt;

use crate::{
    Event, EventKind, Review,
    math::{SeededRng, create_rng, mix_hash},
};

/// The first topics have real words, so that text search can be tried. Later topics have synthetic words.
const TOPICS: [[&str; 8]; 8] = [
    ["coffee", "roast", "espresso", "beans", "dark", "crema", "grind", "arabica"],
    ["tea", "green", "leaves", "steep", "jasmine", "grassy", "oolong", "kettle"],
    ["chocolate", "cocoa", "truffle", "bar", "melts", "praline", "ganache", "fudge"],
    ["sauce", "chili", "hot", "habanero", "smoky", "vinegar", "tacos", "burn"],
    ["kibble", "dog", "puppy", "chews", "coat", "bowl", "vet", "tail"],
    ["pasta", "durum", "noodles", "boil", "pesto", "spaghetti", "dente", "semolina"],
    ["cereal", "oats", "breakfast", "granola", "milk", "crunchy", "raisins", "fibre"],
    ["honey", "clover", "jar", "comb", "toast", "wildflower", "raw", "bees"],
];
const POSITIVE_WORDS: [&str; 6] = ["great", "love", "excellent", "delicious", "perfect", "smooth"];
const NEGATIVE_WORDS: [&str; 6] = ["bad", "stale", "awful", "bitter", "bland", "disappointed"];
const WORDS_PER_TOPIC: usize = 40;
/// Most tail ranks are never drawn, so the rank range is this multiple of the target vocabulary size.
const RANKS_PER_WORD: usize = 8;
const MAX_TOPICS: usize = 500;
/// The number of items that each user buys repeatedly.
const REPEAT_ITEMS_PER_USER: u64 = 6;
/// 2010-01-01. The data spans 5 years from this time.
const START_TIME: i64 = 1_262_304_000;
const TIME_SPAN: i64 = 5 * 365 * SECONDS_PER_DAY;
const SECONDS_PER_DAY: i64 = 86_400;

/// The parameters of a synthetic data set.
///
/// Every item has a topic, which is the prefix of its id. Every user likes one topic and dislikes another, and reviews
/// both: the first far more often and with high ratings. Users, items and words have long-tailed distributions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Generator {
    /// Each user-item pair has at most one review, so a set that is too dense has fewer reviews than this.
    pub reviews: usize,
    /// The number of users, up to `reviews`.
    pub users: usize,
    /// The number of items, up to `reviews`.
    pub items: usize,
    /// The mean number of words in a review.
    pub words: usize,
    /// The approximate number of distinct words.
    pub vocabulary: usize,
    /// The random seed, which determines every review.
    pub seed: u64,
}

impl Generator {
    /// The dimensions of the paper's Amazon FineFoods data set, multiplied by `scale`.
    pub fn finefoods(scale: f64) -> Self {
        let scale_count = |count: f64, factor: f64| (count * factor).round() as usize;
        // Heaps' law: the vocabulary grows with the square root of the text length.
        let vocabulary = scale_count(200_000.0, scale.sqrt());
        Self {
            reviews: scale_count(568_454.0, scale),
            users: scale_count(256_059.0, scale),
            items: scale_count(74_258.0, scale),
            words: 80,
            vocabulary,
            seed: 1,
        }
    }

    /// The reviews, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Review> + use<> {
        let mut simulation = Simulation::new(self);
        (0..self.reviews).filter_map(move |index| simulation.generate_review(index))
    }

    /// `count` events, oldest first. A session has up to 3 views and usually an order. An order mixes the user's repeat
    /// items with new items, each often with a complementary item from another topic. 2% of purchases are returned, and
    /// 3% of sessions are a guest's.
    pub fn events(&self, count: usize) -> impl Iterator<Item = Event> + use<> {
        let mut simulation = Simulation::new(self);
        (0..self.reviews).for_each(|index| drop(simulation.generate_review(index)));
        let (mut event_count, mut order_number) = (0, 0);
        let sessions = std::iter::from_fn(move || {
            order_number += 1;
            let session = (simulation.item_count > 0)
                .then(|| simulation.generate_session(event_count as f64 / count as f64, order_number))?;
            event_count += session.len();
            Some(session)
        });
        sessions.flatten().take(count)
    }

    /// The topics that the user named `user-N` likes and dislikes.
    pub fn tastes(&self, user: usize) -> (String, String) {
        let (liked, disliked) = self.get_taste_topics(user);
        (self.get_topic_word(liked, 0), self.get_topic_word(disliked, 0))
    }

    fn count_topics(&self) -> usize {
        (self.items / 40).clamp(4, MAX_TOPICS)
    }

    /// Returns the liked and the disliked topic. A user who likes topic `t` dislikes `t + 1`, so co-occurrence cannot
    /// reveal a dislike and only ratings can.
    fn get_taste_topics(&self, user: usize) -> (usize, usize) {
        let liked = (mix_hash(self.seed, user as u64) % self.count_topics() as u64) as usize;
        (liked, (liked + 1) % self.count_topics())
    }

    fn get_topic_word(&self, topic: usize, rank: usize) -> String {
        match TOPICS.get(topic).and_then(|words| words.get(rank)) {
            Some(&word) => word.to_owned(),
            None => synthesize_word(RANKS_PER_WORD * self.vocabulary + topic * WORDS_PER_TOPIC + rank).collect(),
        }
    }
}

/// Encodes `index` as a unique word of syllables. Higher indexes give longer words.
fn synthesize_word(index: usize) -> impl Iterator<Item = char> {
    const CONSONANTS: &[u8] = b"bdfgklmnprstvz";
    const VOWELS: &[u8] = b"aeiou";
    const SYLLABLES: usize = CONSONANTS.len() * VOWELS.len();
    let digits = std::iter::successors(Some(index), |remainder| (remainder / SYLLABLES).checked_sub(1));
    digits
        .flat_map(|remainder| {
            [CONSONANTS[remainder % CONSONANTS.len()], VOWELS[remainder % SYLLABLES / CONSONANTS.len()]]
        })
        .map(char::from)
        .chain(['x'])
}

/// A topic, and an index into its items.
type TopicRank = (usize, usize);

/// The mutable state from which reviews and events are sampled.
struct Simulation {
    config: Generator,
    rng: SeededRng,
    user_count: usize,
    item_count: usize,
    /// Each topic's items, oldest and most popular first.
    items_by_topic: Vec<Vec<usize>>,
    reviewed_pairs: HashSet<(u32, u32)>,
}

impl Simulation {
    fn new(config: &Generator) -> Self {
        let config = Generator { users: config.users.max(1), items: config.items.max(1), ..*config };
        let items_by_topic = vec![Vec::new(); config.count_topics()];
        Self {
            config,
            rng: create_rng(config.seed, 0),
            user_count: 0,
            item_count: 0,
            items_by_topic,
            reviewed_pairs: HashSet::default(),
        }
    }

    fn generate_review(&mut self, index: usize) -> Option<Review> {
        const MAX_ATTEMPTS: usize = 50;
        let config = self.config;
        // Users and items are introduced at a constant rate, except that each topic gets its first 4 items immediately.
        let is_due = |count: usize, total: usize| count < total && count * config.reviews <= index * total;
        let (user, item, topic) = (0..MAX_ATTEMPTS).find_map(|_| {
            let user = if is_due(self.user_count, config.users) {
                self.user_count
            } else {
                self.sample_skewed(self.user_count, 2.0)
            };
            let (liked, disliked) = config.get_taste_topics(user);
            let topic = match self.rng.random::<f32>() {
                ..0.7 => liked,
                ..0.85 => disliked,
                _ => self.rng.random_range(0..config.count_topics()),
            };
            // In a large catalogue, items outside a user's two topics are mostly global best-sellers.
            let is_best_seller = ![liked, disliked].contains(&topic) && topic >= TOPICS.len();
            let topic = if is_best_seller { self.sample_zipf(config.count_topics()) } else { topic };
            if is_due(self.item_count, config.items)
                || (self.items_by_topic[topic].len() < 4 && self.item_count < config.items)
            {
                self.items_by_topic[topic].push(self.item_count);
                self.item_count += 1;
                return Some((user, self.item_count - 1, topic));
            }
            let topic_size = self.items_by_topic[topic].len();
            let rank =
                if is_best_seller { self.sample_zipf(topic_size.max(1)) } else { self.sample_skewed(topic_size, 2.5) };
            let item = *self.items_by_topic[topic].get(rank)?;
            (!self.reviewed_pairs.contains(&(user as u32, item as u32))).then_some((user, item, topic))
        })?;
        self.user_count = self.user_count.max(user + 1);
        self.reviewed_pairs.insert((user as u32, item as u32));

        let (liked, disliked) = config.get_taste_topics(user);
        let base_rating = if topic == liked {
            4.6
        } else if topic == disliked {
            1.3
        } else {
            3.2
        };
        let quality = (mix_hash(!config.seed, item as u64) % 1000) as f64 / 1000.0 - 0.5;
        let rating = (base_rating + quality + self.rng.random_range(-0.5..0.5)).round().clamp(1.0, 5.0);
        let time = START_TIME
            + (TIME_SPAN as f64 * index as f64 / config.reviews as f64) as i64 / SECONDS_PER_DAY * SECONDS_PER_DAY;
        let (name, sentiment_words) =
            (config.get_topic_word(topic, 0), if rating >= 3.0 { &POSITIVE_WORDS } else { &NEGATIVE_WORDS });
        Some(Review {
            user: Some(format!("user-{user}")),
            item: format!("{name}-{item}"),
            rating,
            time: Some(time),
            summary: if config.words == 0 {
                String::new()
            } else {
                format!("{} {name}", sentiment_words[self.rng.random_range(0..sentiment_words.len())])
            },
            text: self.generate_text(topic, sentiment_words),
            ..Review::default()
        })
    }

    fn generate_text(&mut self, topic: usize, sentiment_words: &[&str]) -> String {
        // A log-normal length, whose median is 0.7 of its mean as in FineFoods.
        let normal = (0..12).map(|_| self.rng.random::<f64>()).sum::<f64>() - 6.0;
        let length = (0.7 * self.config.words.saturating_sub(2) as f64 * (0.845 * normal).exp()).round() as usize;
        let mut text = String::new();
        for _ in 0..length {
            match self.rng.random::<f32>() {
                ..0.12 => {
                    let rank = self.sample_zipf(WORDS_PER_TOPIC);
                    text.push_str(&self.config.get_topic_word(topic, rank));
                }
                ..0.16 => text.push_str(sentiment_words[self.rng.random_range(0..sentiment_words.len())]),
                _ => text.extend(synthesize_word(self.sample_word_rank())),
            }
            text.push(' ');
        }
        text.pop();
        text
    }

    /// `elapsed` is the fraction of `TIME_SPAN` that has passed.
    fn generate_session(&mut self, elapsed: f64, order: usize) -> Vec<Event> {
        let user = self.sample_skewed((self.user_count as f64 * elapsed) as usize + 1, 1.5);
        let name = (self.rng.random::<f32>() > 0.03).then(|| format!("user-{user}"));
        let (time, mut actions) = (START_TIME + (TIME_SPAN as f64 * elapsed) as i64, Vec::new());
        for _ in 0..self.rng.random_range(0..4) {
            actions.push((self.sample_new_item(user, elapsed), EventKind::View));
        }
        for _ in 0..self.rng.random_range(0..5) {
            let topic_rank = if self.rng.random::<f32>() < 0.4 {
                self.sample_repeat_item(user)
            } else {
                self.sample_new_item(user, elapsed)
            };
            let candidates = [
                (topic_rank, EventKind::Cart, 0.2),
                (topic_rank, EventKind::Purchase, 1.0),
                (topic_rank, EventKind::Return, 0.02),
            ];
            let complement = (((topic_rank.0 + 2) % self.items_by_topic.len(), topic_rank.1), EventKind::Purchase, 0.4);
            for (topic_rank, kind, probability) in candidates.into_iter().chain([complement]) {
                actions.extend((self.rng.random::<f32>() < probability).then_some((topic_rank, kind)));
            }
        }
        let event = |((topic, rank), kind): (TopicRank, EventKind)| {
            let item = format!("{}-{}", self.config.get_topic_word(topic, 0), self.items_by_topic[topic].get(rank)?);
            let order = matches!(kind, EventKind::Purchase | EventKind::Return).then(|| format!("order-{order}"));
            Some(Event {
                user: name.clone(),
                item,
                kind,
                time: Some(time),
                quantity: order.is_some().then_some(1.0),
                order,
                ..Event::default()
            })
        };
        actions.into_iter().filter_map(event).collect()
    }

    fn sample_new_item(&mut self, user: usize, elapsed: f64) -> TopicRank {
        let topic = match self.rng.random::<f32>() {
            ..0.7 => self.config.get_taste_topics(user).0,
            _ => self.sample_skewed(self.items_by_topic.len(), 3.0),
        };
        (topic, self.sample_skewed((self.items_by_topic[topic].len() as f64 * elapsed) as usize + 4, 2.5))
    }

    fn sample_repeat_item(&mut self, user: usize) -> TopicRank {
        let draw = mix_hash(user as u64, self.rng.random_range(0..REPEAT_ITEMS_PER_USER));
        (self.config.get_taste_topics(user).0, (draw % 16) as usize)
    }

    /// Samples an integer below `count`. A higher `power` favours low values more.
    fn sample_skewed(&mut self, count: usize, power: f64) -> usize {
        (count as f64 * self.rng.random::<f64>().powf(power)) as usize
    }

    /// As in natural text, a word's probability falls as 1 / rank up to a knee, and as 1 / rank² beyond it.
    fn sample_word_rank(&mut self) -> usize {
        let (knee, end) =
            (self.config.vocabulary as f64 / 100.0 + 1.0, (RANKS_PER_WORD * self.config.vocabulary) as f64);
        let warped_rank = ((end + 1.0) / (1.0 + end / knee)).powf(self.rng.random());
        ((warped_rank - 1.0) / (1.0 - warped_rank / knee).max(f64::EPSILON)) as usize
    }

    /// Samples a rank below `count`, with a probability roughly proportional to 1 / rank.
    fn sample_zipf(&mut self, count: usize) -> usize {
        (count as f64 + 1.0).powf(self.rng.random()) as usize - 1
    }
}
