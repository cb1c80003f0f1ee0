//! Lists of ids, pairs and exclusions.

use std::io::{self, Read};

use parvecmf::input::IdLine;

use super::*;

fn read_user_ids(content: impl AsRef<[u8]>) -> Result<Vec<String>, InputError> {
    with_file(content, |source| input::read_ids(source, Field::User))
}

fn read_formatted_pairs(content: impl AsRef<[u8]>) -> Result<String, InputError> {
    let pairs = with_file(content, input::read_pairs)?;
    Ok(pairs.iter().map(|(user, item)| format!("{user}>{item}")).collect::<Vec<_>>().join(" "))
}

fn read_formatted_exclusions(content: &str) -> String {
    let exclusions = with_file(content, input::read_exclusions).unwrap();
    exclusions
        .iter()
        .map(|(user, item)| format!("{}>{item}", user.as_deref().unwrap_or("*")))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn id_lists_are_read_in_every_format() {
    let expected = ["007", "Doe, Jane", "user"];
    for content in [
        "007\nDoe, Jane\nuser",
        "\u{feff}User ID\r\n\r\n 007 \r\n\"Doe, Jane\"\r\nuser\r\n",
        "id\r007\rDoe, Jane\ruser\r",
        "user,\n007,\n\"Doe, Jane\",\nuser,\n",
        "name;user_id\nBond;007\nGuest;\nJane;Doe, Jane\nU;user\n",
    ] {
        assert_eq!(read_user_ids(content).unwrap(), expected, "{content}");
        let lines = input::id_lines(content.as_bytes()).map(Result::unwrap).filter(|line| *line != IdLine::Empty);
        assert_eq!(Vec::from_iter(lines), expected.map(|id| IdLine::Id(id.into())), "{content}");
    }
    assert_eq!(read_user_ids("Spring list\n\"\"\nuser\na\n").unwrap(), ["a"]);
    assert_eq!(read_user_ids(r#"["007", "a"]"#).unwrap(), ["007", "a"]);
    for name in ["workbook.xlsx", "table.parquet", "amazon-2023.jsonl", "excel-unicode.txt"] {
        assert_eq!(read_user_ids(load_layout(name)).unwrap(), ["u1", "007", "7", "NA"], "{name}");
    }
    assert!(read_user_ids("").unwrap().is_empty() && read_user_ids("user\n").unwrap().is_empty());
}

#[test]
fn table_without_id_column_is_rejected() {
    assert_error_contains(&read_user_ids("item,rating\nb,5\n").unwrap_err(), &["no column for user"]);
    assert_error_contains(
        &read_user_ids("Account,Requested\nA01,2020-12-01\n").unwrap_err(),
        &["header", "user column"],
    );
    assert_error_contains(&read_user_ids(b"caf\xe9\n").unwrap_err(), &["UTF-8"]);
}

#[test]
fn id_lines_does_not_read_past_the_line() {
    struct PanickingReader;
    impl Read for PanickingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("read past the line")
        }
    }
    for line in ["a\n", "a\r", "user\r\n\r\na\r\n"] {
        assert!(
            input::id_lines(line.as_bytes().chain(PanickingReader)).any(|line| line.unwrap() == IdLine::Id("a".into()))
        );
    }
}

#[test]
fn invalid_line_does_not_end_the_stream() {
    let long = io::repeat(b'x').take(3 * input::limits::ROW_BYTES as u64);
    let stream = b"a\r\ncaf\xe9\r\n\r\n7.65612E+16\r\n".chain(long).chain(&b"\r\nb"[..]);
    let lines = input::id_lines(stream).map(|line| match line.unwrap() {
        IdLine::Id(id) => id,
        IdLine::Empty => "-".into(),
        IdLine::Bad { line, .. } => format!("bad {line}"),
    });
    assert_eq!(Vec::from_iter(lines), ["a", "bad 2", "-", "bad 4", "bad 5", "b"]);
}

#[test]
fn pairs_preserve_order_and_duplicates() {
    for content in
        ["user,item\n007,b\na,c\n007,b\n", "007,b\n\na,c\n007,b", "x;ASIN;User ID\n1;b;007\n1;c;a\n1;b;007\n"]
    {
        assert_eq!(read_formatted_pairs(content).unwrap(), "007>b a>c 007>b", "{content}");
    }
    assert_eq!(read_formatted_pairs("").unwrap(), "");
    assert_error_contains(&read_formatted_pairs("user,item\na,b\nc,\n").unwrap_err(), &["line 3", "item is missing"]);
    assert_error_contains(&read_formatted_pairs("a,b\nc\n").unwrap_err(), &["line 2", "two fields"]);
    assert_error_contains(&read_formatted_pairs("a,b,5\n").unwrap_err(), &["header"]);
    assert_error_contains(&read_formatted_pairs("user,thing\na,b\n").unwrap_err(), &["no column for item"]);
}

#[test]
fn exclusions_are_items_or_pairs() {
    assert_eq!(read_formatted_exclusions("b\na,c\n"), "*>b a>c");
    assert_eq!(read_formatted_exclusions("item\nb\nc,d\n"), "*>b *>c,d");
    assert_eq!(read_formatted_exclusions("item,user\nb,\nc,a\n"), "*>b a>c");
    assert_eq!(read_formatted_exclusions("order,user,item\n1,,b\n2,a,c\n"), "a>c");
    assert_eq!(read_formatted_exclusions("sku,stock\nb,0\n"), "*>b");
}

#[test]
fn excluded_users_are_read_from_lists_tables_and_pairs() {
    for content in ["user\nann\n", "ann\n", "email,name,city\nann,Ann,Bath\n"] {
        assert_eq!(with_file(content, input::read_excluded_users).unwrap(), [(None, "ann".into())], "{content}");
    }
    assert_eq!(with_file("bob,ann\n", input::read_excluded_users).unwrap(), [(Some("bob".into()), "ann".into())]);
}

#[test]
fn stream_header_without_user_column_fails() {
    assert_error_contains(
        &input::id_lines(&b"item,rating\nb,5\n"[..]).next().unwrap().unwrap_err(),
        &["no column for user"],
    );
}
