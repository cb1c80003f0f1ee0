//! Simulates the orders and reviews of the demo shop. Each customer has 2 favourite categories, buys from them with
//! probability 0.8, and reviews a purchase with probability 0.7.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufWriter},
    path::Path,
};

use parvecmf::Error;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::sample_data::{CATEGORIES, NEGATIVE_TEMPLATES, NEUTRAL_TEMPLATES, POSITIVE_TEMPLATES, ProductCategory};
use crate::cli::{
    error::Result,
    output::{
        cell::Cell,
        rows::{OutputFormat, RowWriter},
    },
};

pub const CATALOG_FILE: &str = "catalog.csv";
pub const REVIEWS_FILE: &str = "reviews.csv";
pub const ORDERS_FILE: &str = "orders.csv";
/// The reviews of the last day.
pub const LAST_DAY_FILE: &str = "monday.csv";
pub const EXAMPLE_USER: &str = "customer-1";

const CUSTOMER_COUNT: usize = 1200;
const DAY_COUNT: i64 = 80;
const ORDERS_PER_DAY: i64 = 30;
/// Monday, 3 June 2024.
const LAST_DAY: i64 = 1_717_372_800;

type CsvRow = Vec<String>;

pub struct ShopSimulation {
    random: Xoshiro256PlusPlus,
    orders: Vec<CsvRow>,
    reviews: Vec<CsvRow>,
    last_day_reviews: Vec<CsvRow>,
    reviewed: HashSet<(usize, &'static str)>,
}

impl ShopSimulation {
    pub fn simulate_sales() -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut shop = Self {
            random,
            orders: Vec::new(),
            reviews: Vec::new(),
            last_day_reviews: Vec::new(),
            reviewed: HashSet::new(),
        };
        // `EXAMPLE_USER` has bought and reviewed 3 dark roasts.
        for (day, title_index) in [(20, 0), (45, 1), (70, 3)] {
            shop.record_purchase(1, &CATEGORIES[0], title_index, day, &format!("R{day}"), Some(5));
        }
        for order in 0..DAY_COUNT * ORDERS_PER_DAY {
            shop.simulate_order(order / ORDERS_PER_DAY, &format!("A{}", 1001 + order));
        }
        shop.orders.sort_by(|left, right| left[3].cmp(&right[3]));
        shop.reviews.sort_by(|left, right| left[3].cmp(&right[3]));
        shop
    }

    fn simulate_order(&mut self, day: i64, order: &str) {
        let customer = 2 + self.sample_skewed_index(CUSTOMER_COUNT - 1);
        let mut preference_random = Xoshiro256PlusPlus::seed_from_u64(customer as u64);
        let favourites = [(); 2].map(|()| preference_random.random_range(0..CATEGORIES.len()));
        let mut basket = HashSet::new();
        for _ in 0..self.random.random_range(1..=2) {
            let is_favourite = self.random.random_bool(0.8);
            let category = if is_favourite {
                favourites[self.sample_skewed_index(2)]
            } else {
                self.sample_skewed_index(CATEGORIES.len())
            };
            let category = &CATEGORIES[category];
            let complement = CATEGORIES.iter().find(|other| other.name == category.complement);
            for category in [category].into_iter().chain(complement.filter(|_| self.random.random_bool(0.5))) {
                let title_index = self.sample_skewed_index(category.titles.len());
                let stars = if is_favourite { [5, 5, 5, 4, 4, 4, 4, 3] } else { [5, 4, 4, 3, 3, 2, 2, 1] };
                let stars = self.random.random_bool(0.7).then(|| self.sample_element(&stars));
                if basket.insert(category.titles[title_index]) {
                    self.record_purchase(customer, category, title_index, day, order, stars);
                }
            }
        }
    }

    /// With `stars`, also records a review, unless the customer has already reviewed the item.
    fn record_purchase(
        &mut self,
        customer: usize,
        category: &ProductCategory,
        title_index: usize,
        day: i64,
        order: &str,
        stars: Option<u8>,
    ) {
        let (user, title) = (format!("customer-{customer}"), category.titles[title_index]);
        let date = jiff::Timestamp::from_second(LAST_DAY - (DAY_COUNT - 1 - day) * 86_400).unwrap_or_default();
        let date = date.strftime("%F").to_string();
        self.orders.push(vec![order.into(), user.clone(), to_item_id(title), date.clone(), "1".into()]);
        let Some(stars) = stars.filter(|_| self.reviewed.insert((customer, title))) else { return };
        let (summary, opening, ending) = self.sample_element(match stars {
            4.. => &POSITIVE_TEMPLATES,
            3 => &NEUTRAL_TEMPLATES,
            _ => &NEGATIVE_TEMPLATES,
        });
        let (first, step) = (
            self.random.random_range(0..category.review_sentences.len()),
            self.random.random_range(1..category.review_sentences.len()),
        );
        let sentences =
            [first, first + step].map(|index| category.review_sentences[index % category.review_sentences.len()]);
        let text = format!(
            "{} {} {ending}",
            opening.replace('_', category.noun),
            sentences[..if stars >= 4 { 2 } else { 1 }].join(" ")
        );
        let review = vec![user, to_item_id(title), stars.to_string(), date, summary.into(), text];
        if day == DAY_COUNT - 1 { &mut self.last_day_reviews } else { &mut self.reviews }.push(review);
    }

    fn sample_element<T: Copy>(&mut self, elements: &[T]) -> T {
        elements[self.random.random_range(0..elements.len())]
    }

    /// Returns an index below `count`. Lower indices are more likely.
    fn sample_skewed_index(&mut self, count: usize) -> usize {
        (count as f64 * self.random.random::<f64>().powf(1.5)) as usize
    }

    /// Fails if one of the files exists.
    pub fn save_files(&self, directory: &Path) -> Result {
        let to_entries = |category: &'static ProductCategory| {
            category.titles.iter().zip([0.0, 1.25, -0.5, 2.0, 0.75]).map(move |(&title, price_offset)| {
                let (category_path, price) =
                    (format!("{} > {}", category.department, category.name), category.price + price_offset);
                vec![to_item_id(title), title.into(), category_path, format!("{price:.2}")]
            })
        };
        let review_columns = ["user", "item", "rating", "time", "summary", "text"];
        for (name, columns, rows) in [
            (
                CATALOG_FILE,
                &["item", "title", "category", "price"][..],
                &Vec::from_iter(CATEGORIES.iter().flat_map(to_entries)),
            ),
            (REVIEWS_FILE, &review_columns, &self.reviews),
            (LAST_DAY_FILE, &review_columns, &self.last_day_reviews),
            (ORDERS_FILE, &["order", "user", "item", "time", "quantity"], &self.orders),
        ] {
            let path = directory.join(name);
            fs::create_dir_all(directory)
                .and_then(|()| write_csv_file(&path, columns, rows))
                .map_err(|cause| Error::Io { path, cause })?;
        }
        Ok(())
    }
}

fn write_csv_file(path: &Path, columns: &[&str], rows: &[CsvRow]) -> io::Result<()> {
    let mut file = RowWriter::new(BufWriter::new(File::create_new(path)?), OutputFormat::Csv, columns)?;
    rows.iter().try_for_each(|row| file.write_row(row.iter().map(|cell| Cell::Text(cell))))?;
    file.flush()
}

fn to_item_id(title: &str) -> String {
    title.to_lowercase().replace(' ', "-")
}
