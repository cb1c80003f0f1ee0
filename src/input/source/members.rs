//! Interprets the paths of directory and archive members: hidden files, data file extensions and Hive partitions.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::input::{InputError, text::contains_word};

/// Transaction log names of the table formats whose data files also contain deleted and uncommitted rows.
const TRANSACTION_LOG_NAMES: [(&str, &str); 4] = [
    ("_delta_log", "Delta Lake"),
    (".metadata.json", "Iceberg"),
    (".hoodie", "Hudi"),
    ("_spark_metadata", "Spark streaming"),
];

fn detect_table_format(name: &str) -> Option<&'static str> {
    TRANSACTION_LOG_NAMES.iter().find(|(log_name, _)| name.ends_with(log_name)).map(|&(_, format)| format)
}

pub fn reject_transaction_log(directory: &str, member: &str) -> Result<(), InputError> {
    let Some(format) = detect_table_format(member) else { return Ok(()) };
    let cause = format!(
        "the data files of this {format} table also contain deleted rows; export the current rows as Parquet or CSV"
    );
    Err(InputError::unsupported(directory, cause))
}

/// Matches dot files, Excel lock files, and the markers, metadata and uncommitted output of macOS, Spark and Hive.
pub fn is_hidden(name: &str) -> bool {
    let has_hidden_prefix =
        [".", "~$", "_committed_", "_started_", "_tmp."].iter().any(|prefix| name.starts_with(prefix));
    (has_hidden_prefix && !matches!(name, "." | "..") && detect_table_format(name).is_none())
        || contains_word("__MACOSX _SUCCESS _metadata _common_metadata _temporary", name)
}

/// Filters by name, so that an example table in a README or a partial `.tmp` file is not read as data.
pub fn is_data_file_name(path: &Path) -> bool {
    const DATA_EXTENSIONS: &str = "csv tsv tab txt dat data json jsonl ndjson parquet pq xlsx xlsm gz zst zstd zip";
    let to_lowercase = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = to_lowercase(path.extension());
    !to_lowercase(path.file_name()).starts_with("readme")
        && (!extension.contains(char::is_alphabetic) || contains_word(DATA_EXTENSIONS, &extension))
}

/// Returns the keys and values of the `key=value` directories in the path `file`. `year`, `month` and `day` also yield
/// a `date`.
pub fn parse_partitions(file: &str) -> Vec<(String, String)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().replace("__HIVE_DEFAULT_PARTITION__", "");
    let pairs = file.rsplit(['/', '\\']).skip(1).filter_map(|directory| directory.split_once('='));
    let mut partitions = Vec::from_iter(pairs.map(|(key, value)| (decode(key), decode(value))));
    let find_value = |key| partitions.iter().find(|(partition_key, _)| partition_key == key).map(|(_, value)| value);
    if let [Some(year), Some(month), Some(day)] = ["year", "month", "day"].map(find_value) {
        partitions.push(("date".to_owned(), format!("{year}-{month}-{day}")));
    }
    partitions
}
