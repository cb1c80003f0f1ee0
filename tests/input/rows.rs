//! Irregular rows, invalid rows, and file-level thresholds.

use super::*;

#[test]
fn irregular_tables_parse_like_clean_ones() {
    let clean = read_valid("user,item,rating,text\na,b,4.5,\"Hot, sweet\"\n").reviews;
    assert_eq!(clean.len(), 1);
    for content in [
        "sep=;\nUSER;Item;rating;text;\n\n a ; b ;4,5;Hot, sweet;\n;;;;\n  \n",
        "```csv\nuser, item, rating, text\na, \"b\" , 4.5, \"Hot, sweet\"\n```\n",
        "\"An open title\n\ntext|rating|item|user\nHot, sweet|4.5 out of 5 stars|b|a",
        "user,item,rating,text\na,b,4.5,\"Hot, sweet\",,\n",
    ] {
        let output = read_valid(content);
        assert_eq!((&output.reviews, &output.rejects[..]), (&clean, &[][..]), "{content}");
    }
}

#[test]
fn non_enclosing_quotes_are_literal() {
    assert_eq!(read_valid("user,item,rating,text\na,b,5,\"Best\" 6\" pan\n").list_texts(), ["\"Best\" 6\" pan"]);
    let unquoted = "user\titem\trating\ttext\na\tb\t5\t\"Open\na\tc\t5\tsize 6\"\n";
    assert_eq!(read_valid(unquoted).list_texts(), ["\"Open", "size 6\""]);
    assert_eq!(read_valid("user\titem\trating\ttext\na\tb\t5\t\"Two\nlines\"\n").list_texts(), ["Two\nlines"]);
}

#[test]
fn rejects_have_raw_row_line_and_cause() {
    let valid = "a,b,5,\"two\r\nlines\"\r\n".repeat(8);
    let invalid = [
        ("a,,5,\"x\r\ny\"", "item is missing"),
        ("a,b,,x", "rating is missing"),
        ("a,b,NaN,x", "not a number"),
        ("a,b,6,x", "outside the scale"),
        ("a,b,5,x,y", "found 5"),
        ("a,b,5", "found 3"),
        ("\"a\",b,5,\"say \"hi\" now\"", "not doubled"),
    ];
    let output = read_valid(format!("user,item,rating,text\r\n{valid}{}", invalid.map(|(row, _)| row).join("\r\n")));
    assert_eq!(output.rejects.iter().map(|reject| reject.line).collect::<Vec<_>>(), [18, 20, 21, 22, 23, 24, 25]);
    for (reject, (row, cause)) in output.rejects.iter().zip(invalid) {
        assert!(reject.row == row && reject.cause.contains(cause), "{reject:?}");
    }
}

#[test]
fn invalid_json_line_rejects_only_that_row() {
    let valid = r#"{"user":NaN,"item":"b","rating":5,"text":"NaN","low":-Infinity,"name":"\ud83d"}"#;
    let invalid = [
        r#"{"user":"a","item":"#,
        r#"{"item":"b","rating":NaN}"#,
        "[1, 2]",
        r#"{"item":"b","rating":1,"text":"\ud83d"}"#,
    ];
    let output = read_valid(invalid.map(|invalid| format!("{valid}\n{invalid}\n{valid}\n")).concat());
    assert_eq!(output.reviews.len(), 2 * invalid.len());
    assert!(output.reviews.iter().all(|review| review.user.is_none() && review.text == "NaN"));
    let rejects: Vec<_> = output.rejects.iter().map(|reject| (reject.line, reject.row.as_str())).collect();
    assert_eq!(rejects, [2, 5, 8, 11].into_iter().zip(invalid).collect::<Vec<_>>());
    assert_error_contains(&read_invalid(format!("[{valid},\n{{\"user\" 1}}]")), &["line 2", "invalid JSON"]);
}

#[test]
fn blocks_allow_continuation_lines_and_no_blank_separator() {
    let block = "product/productId: b\nreview/userId: a\nreview/score: 5.0\nreview/text: one\n";
    assert_eq!(
        read_valid(format!("{block}two\n\nthree\n\n{block}{block}")).list_texts(),
        ["one\ntwo\nthree", "one", "one"]
    );
    let truncated = read_valid(format!("{block}\nproduct/productId: c\nreview/userId: a")).rejects;
    assert_eq!((truncated[0].line, truncated[0].row.as_str()), (6, "product/productId: c\nreview/userId: a"));
}

#[test]
fn unclosed_quote_fails_in_any_row() {
    for suffix in ["", "\na,c,4,plain\n", "\na,c,4,\"quoted\"\na,d,3,plain\n"] {
        assert_error_contains(
            &read_invalid(format!("user,item,rating,text\na,a,1,x\na,b,5,\"open{suffix}")),
            &["line 3", "unclosed quote"],
        );
    }
}

#[test]
fn strict_and_mostly_invalid_files_fail_after_emitting_rows() {
    assert!(matches!(read_invalid(build_ratings_csv("5 x y")), InputError::MostlyBad { rejected: 2, read: 3, .. }));
    let (options, mut reject_count) = (ReadOptions { strict: true, ..ReadOptions::default() }, 0);
    let result = with_file(build_ratings_csv("5 x 5 y 5"), |source| {
        input::read_reviews(std::slice::from_ref(source), &options, Scale::default(), &[], &mut |row| {
            reject_count += usize::from(matches!(row, Row::Bad(_)));
            ControlFlow::Continue(())
        })
    });
    assert_error_contains(&result.unwrap_err(), &["line 3", "strict mode allows no invalid row"]);
    assert_eq!(reject_count, 2);
}

#[test]
fn scale_is_never_inferred() {
    for ratings in ["2 4 5 8 10", "8", "4/10 3/10", &("5 ".repeat(94) + "6 7 8 9 10 10")] {
        assert_error_contains(&read_invalid(build_ratings_csv(ratings)), &["outside the scale", "0.5-5"]);
        let out_of_ten = TestReader { scale: "1-10".parse().unwrap(), ..TestReader::default() };
        assert_eq!(out_of_ten.read_content(build_ratings_csv(ratings)).unwrap().rejects, []);
    }
    assert_eq!(read_valid(build_ratings_csv("0.5 1 2 3 4 5 55 0")).rejects.len(), 2);
}

#[test]
fn callback_can_stop_reading() {
    let (sources, mut call_count) = ([get_fixture_path("layouts").into()], 0);
    let result = input::read_reviews(&sources, &ReadOptions::default(), Scale::default(), &[], &mut |_| {
        call_count += 1;
        ControlFlow::Break(())
    });
    assert!(matches!((result, call_count), (Err(InputError::Stopped), 1)));
}
