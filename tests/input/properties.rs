//! Seeded property tests: no input makes a reader panic or miscount rows.

use super::*;

/// A deterministic random number generator.
struct SplitMix64(u64);

impl SplitMix64 {
    fn next_below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    fn generate_text(&mut self, max_tokens: usize) -> String {
        const TOKENS: &str =
            "\"~\"\"~,~;~\t~\n~\r\n~\r~ ~\\~{~}~[~]~:~NaN~é~很~\u{feff}~0~13~2024~/~-~.~1e999~Sep~PM~user~tea";
        let tokens: Vec<_> = TOKENS.split('~').collect();
        (0..self.next_below(max_tokens + 1)).map(|_| tokens[self.next_below(tokens.len())]).collect()
    }

    fn mutate_bytes(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for _ in 0..=self.next_below(3) {
            let offset = self.next_below(bytes.len() + 1);
            let end = (offset + self.next_below(8)).min(bytes.len());
            match self.next_below(8) {
                0 => bytes.truncate(offset),
                1..=3 if offset < end => bytes[offset] = self.next_below(256) as u8,
                _ => drop(bytes.splice(offset..end, self.generate_text(3).into_bytes())),
            }
        }
        bytes
    }
}

/// Calls `read` on 100 mutations of each layout fixture. `read` returns the number of rows that it has validated.
#[track_caller]
fn assert_mutations_are_read_or_rejected(read: impl Fn(&Source) -> Result<usize, InputError>) {
    let mut random = SplitMix64(1);
    let (mut success_count, mut error_count, mut row_count) = (0, 0, 0);
    for (_, bytes) in load_all_layouts() {
        for _ in 0..100 {
            with_file(random.mutate_bytes(&bytes), |source| match read(source) {
                Ok(count) => (success_count, row_count) = (success_count + 1, row_count + count),
                Err(error) => {
                    assert_error_contains(&error, &[&source.to_string()]);
                    error_count += 1;
                }
            });
        }
    }
    assert!(success_count > 200 && error_count > 200, "{success_count} files were read and {error_count} failed");
    // Each fixture has 5 rows, and most mutations affect 1 of them.
    assert!(row_count > 3 * success_count, "{row_count} rows in {success_count} files");
}

#[test]
fn mutated_files_yield_valid_reviews_or_fail() {
    assert_mutations_are_read_or_rejected(|source| {
        let reviews = TestReader::default().read_source(source.clone())?.reviews;
        assert!(reviews.iter().all(|review| !review.item.is_empty() && Scale::default().contains(review.rating)));
        Ok(reviews.len())
    });
}

#[test]
fn mutated_files_yield_valid_exclusions_or_fail() {
    assert_mutations_are_read_or_rejected(|source| {
        let exclusions = input::read_exclusions(source)?;
        assert!(exclusions.iter().all(|(_, item)| !item.is_empty()), "{exclusions:?}");
        Ok(exclusions.len())
    });
}

#[test]
fn arbitrary_field_values_preserve_row_count() {
    let mut random = SplitMix64(2);
    for _ in 0..40 {
        let rows: Vec<_> = (0..100)
            .map(|row| {
                let rating = if row % 4 == 0 { random.generate_text(2) } else { "5".to_owned() };
                let (time, helpful) = (random.generate_text(8), random.generate_text(4));
                serde_json::json!({"user": random.generate_text(2), "item": row, "rating": rating, "time": time, "helpful": helpful})
            })
            .collect();
        let mut reader = TestReader { scale: Scale::new(-1e6, 1e6).unwrap(), ..TestReader::default() };
        reader.options.date_order = Some(input::DateOrder::Dmy);
        assert_eq!(reader.read_content(serde_json::to_vec(&rows).unwrap()).unwrap().reports[0].read, 100);
    }
}

#[test]
fn arbitrary_text_round_trips_across_buffer_boundaries() {
    let mut random = SplitMix64(3);
    let texts: Vec<_> = (0..12_000).map(|_| format!("<{}>", random.generate_text(30))).collect();
    let build_table = |delimiter: &str, end: &str| {
        let build_row =
            |text: &String| ["a", "b", "5", &format!("\"{}\"{end}", text.replace('"', "\"\""))].join(delimiter);
        ["user", "item", "rating", "text"].join(delimiter) + end + &texts.iter().map(build_row).collect::<String>()
    };
    let build_object =
        |text: &String| format!(r#"{{"user":NaN,"item":1,"rating":5,"text":{}}}"#, serde_json::json!(text));
    let objects: Vec<_> = texts.iter().map(build_object).collect();
    let utf16 = format!("\u{feff}{}", build_table("\t", "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let contents =
        [build_table(",", "\n"), build_table("; ", "\r"), objects.join("\n"), format!("[{}]", objects.join(","))];
    for content in contents.map(String::into_bytes).into_iter().chain([utf16]) {
        assert!(read_valid(content).list_texts() == texts);
    }
}

#[test]
fn json_number_is_read_wherever_the_buffer_ends() {
    let row = "{\"user\":1,\"item\":2,\"rating\":4.5e+0,\"other\":-0.5e-1}\n";
    for padding in 0..row.len() {
        assert_eq!(read_valid(" ".repeat(padding) + &row.repeat(6000)).reviews.len(), 6000, "padding {padding}");
    }
}
