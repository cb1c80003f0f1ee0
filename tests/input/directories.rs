//! Tables stored as directories and archives.

use std::mem::discriminant;

use super::*;

const ONE_REVIEW_CSV: &[u8] = b"user,item,rating\nann,tea,5\n";

/// Reads `members` as a directory and as a zip archive, and asserts that both yield the same reviews or kind of error.
#[track_caller]
fn read_as_directory_and_zip(members: &[(&str, &[u8])]) -> Result<ReadOutput, InputError> {
    let directory = tempfile::tempdir().unwrap();
    for (name, content) in members {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let (from_directory, from_zip) = (
        TestReader::default().read_source(directory.path().into()),
        TestReader::default().read_content(build_zip(members)),
    );
    match (&from_directory, &from_zip) {
        (Ok(left), Ok(right)) => assert_eq!(left.reviews, right.reviews),
        (Err(left), Err(right)) => assert_eq!(discriminant(left), discriminant(right), "{left} and {right}"),
        _ => panic!("the directory yields {from_directory:?}, but the zip archive yields {from_zip:?}"),
    }
    from_directory
}

#[test]
fn partition_directories_become_columns() {
    let output = read_as_directory_and_zip(&[
        ("a/rating=4/dt=1970-1-2 00%3A01/part.json", br#"{"user":"a","item":"b"}"#),
        ("b/user=__HIVE_DEFAULT_PARTITION__/year=1970/month=1/day=3/part.csv", b"item,rating\nb,5\n"),
        ("c/date=2020-01-01/part.csv", b"user,item,rating,time\nc,b,5,1970-01-04\n"),
        ("d/date=1970-01-05/part.parquet", &load_fixture("typed.parquet")),
    ])
    .unwrap();
    assert_eq!((output.list_users(), output.reviews[0].rating), (vec!["a", "", "c", "40", "41"], 4.0));
    assert_eq!(output.list_times(), [86_460, 172_800, 259_200, 345_600, 345_600].map(Some));
}

#[test]
fn uncommitted_files_are_ignored() {
    let members = [
        ("part-0.csv", ONE_REVIEW_CSV),
        ("_temporary/0/part-1.csv", ONE_REVIEW_CSV),
        ("_committed_7", b"{\"added\":[]}"),
    ];
    let output = read_as_directory_and_zip(&members).unwrap();
    assert_eq!((output.reviews.len(), &output.reports[0].notes[..]), (1, &[][..]));
}

#[test]
fn table_with_transaction_log_is_rejected() {
    for (log, format) in
        [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")]
    {
        assert_error_contains(
            &read_as_directory_and_zip(&[("data/part.csv", ONE_REVIEW_CSV), (log, b"{}")]).unwrap_err(),
            &[format, "deleted rows"],
        );
    }
}

#[test]
fn product_table_with_mean_ratings_is_skipped() {
    let shops: &[u8] = br#"{"business_id":"tea","name":"Tea Room","stars":4.5}"#;
    assert_eq!(
        read_as_directory_and_zip(&[("shops.json", shops), ("stars.csv", ONE_REVIEW_CSV)]).unwrap().list_users(),
        ["ann"]
    );
    let without_user: &[u8] = b"name,item,rating,text\nAnn,tea,5,Good\n";
    assert_error_contains(
        &read_as_directory_and_zip(&[("more.csv", without_user), ("stars.csv", ONE_REVIEW_CSV)]).unwrap_err(),
        &["no column for user"],
    );
}

#[test]
fn duplicate_member_names_are_rejected() {
    let mut archive = build_zip(&[("1.csv", ONE_REVIEW_CSV), ("2.csv", ONE_REVIEW_CSV)]);
    while let Some(offset) = archive.windows(5).position(|name| name == b"2.csv") {
        archive[offset] = b'1';
    }
    assert_error_contains(&read_invalid(archive), &["same name"]);
}
