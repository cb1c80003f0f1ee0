//! Placeholder values and status columns.

use super::*;

#[test]
fn guest_placeholders_parse_as_no_user() {
    let wordpress =
        "comment_post_ID,user_id,comment_author_email,rating\n3,0,a@example.com,5\n3,0,,4\n3,8,b@example.com,3\n";
    assert_eq!(read_valid(wordpress).list_users(), ["a@example.com", "", "8"]);
    assert_eq!(read_valid("comment_post_ID,user_id,rating\n3,0,5\n").list_users(), [""]);
    assert_eq!(read_valid("user,item,rating\n0,a,5\nNULL,a,5\n\\N,a,5\nNA,a,5\n").list_users(), ["0", "", "", "NA"]);
}

#[test]
fn zero_is_unrated_unless_file_has_another_scale() {
    let output = read_valid(build_ratings_csv("0 0 0 0 0 0 0 0 3 5"));
    assert!(output.reviews.len() == 2 && output.join_causes().contains("no rating"));
    assert_error_contains(&read_invalid(build_ratings_csv("0 1 0 1 1 0 1")), &["from 0 to 1"]);
    assert_error_contains(&read_invalid(build_ratings_csv("0 0 0 7 8 9 9")), &["from 7 to 9"]);
    assert_eq!(read_valid("user,item,rating\na,b,-1\na,c,-1\na,d,5\n").reviews.len(), 1);
    let from_zero = TestReader { scale: "0-5".parse().unwrap(), ..TestReader::default() };
    assert_eq!(from_zero.read_content(build_ratings_csv("0 0 5")).unwrap().reviews.len(), 3);
}

#[test]
fn unpublished_rows_are_counted_and_skipped() {
    for (columns, published, unpublished) in [
        ("curated", "not-yet", "spam"),
        ("Review Status", "Published", "Rejected"),
        ("comment_approved", "1", "0"),
        ("comment_approved", "", "post-trashed"),
        ("status,published,hidden", "0,true,false", "0,true,TRUE"),
        ("deleted_at", "0000-00-00", "2024-03-01"),
        ("state,published", "TX,2024", "TX,0.0"),
    ] {
        let content =
            format!("user,item,rating,{columns}\nann,a,5,{published}\nbot,a,99,{unpublished}\nbot,,,{unpublished}\n");
        let output = read_valid(content);
        assert_eq!((output.list_users(), output.reports[0].unpublished), (vec!["ann"], 2), "{columns}");
    }
    let without_status =
        TestReader::with_columns(&[(Field::Status, "")]).read_content("user,item,rating,spam\nbot,a,1,1\n").unwrap();
    assert_eq!(without_status.list_users(), ["bot"]);
    let rows = "{\"user\":\"a\",\"item\":\"b\",\"rating\":5,\"status\":\"ok\"}\n".repeat(2000);
    assert_eq!(read_valid(rows + r#"{"user":"a","item":"b","rating":5,"spam":true}"#).reports[0].unpublished, 1);
}
