//! Ingesting e-commerce exports into a store that already has rows.

use crate::harness::{FAST_TRAINING_FLAGS, TestShop, get_ingest_counts};

fn create_store_with(rows: &str) -> TestShop {
    let shop = TestShop::new();
    shop.write_file("first.csv", rows);
    shop.run_ok(&format!("ingest first.csv {FAST_TRAINING_FLAGS}"));
    shop
}

fn export_texts(shop: &TestShop) -> Vec<String> {
    let mut texts = shop.query_column("export reviews", "text");
    texts.sort();
    texts
}

#[test]
fn review_rejected_in_later_dump_is_withdrawn() {
    let header = "user,item,rating,date,text,status\n";
    let rows = "ann,tea,1,2024-03-01,ann's,?\n,tea,2,2024-03-02,a guest's,?\n";
    let shop = create_store_with(&format!("{header}{}bob,tea,5,2024-03-03,bob's,ok\n", rows.replace('?', "ok")));
    shop.write_file("next.csv", format!("{header}{}bob,tea,1,2024-03-09,again,spam\n", rows.replace('?', "rejected")));
    let (preview, summary) = (shop.run_json("ingest next.csv --dry-run"), shop.run_json("ingest next.csv"));
    assert!([preview, summary].iter().all(|run| [&run["read"], &run["unpublished"], &run["removed"]] == [3, 3, 2]));
    assert_eq!(export_texts(&shop), ["bob's"]);
    shop.run_ok("ingest first.csv");
    assert_eq!(export_texts(&shop), ["bob's"]);
    shop.run_ok("check");
    shop.run_ok("undo");
    assert_eq!(export_texts(&shop).len(), 3);
}

#[test]
fn last_row_of_review_id_sets_publication_status() {
    let header = "review_id,user,item,rating,text,status\n";
    let shop = create_store_with(&format!(
        "{header}1,ann,tea,5,a,pending\n1,ann,tea,5,a,ok\n2,bob,tea,1,b,ok\n2,bob,tea,1,b,spam\n3,cy,tea,4,c,ok\n"
    ));
    assert_eq!(export_texts(&shop), ["a", "c"]);
    shop.write_file("all.csv", format!("{header}1,ann,tea,2,edited,hidden\n3,cy,tea,4,c,ok\n4,cy,tea,4,c,spam\n"));
    assert_eq!(shop.run_json("ingest all.csv --replace")["removed"], 1);
    assert_eq!(export_texts(&shop), ["c"]);
    shop.run_ok("check");
}

#[test]
fn legacy_float_spelling_resolves_to_same_id() {
    let shop = create_store_with("user,item,rating,text\n7,tea,5,a\nold,jam,4,b\n8,tea,3,c\n");
    let database = rusqlite::Connection::open(shop.store_path().join("reviews.db")).unwrap();
    let rename_users = "UPDATE users SET name = '7.0', canonical_name = '7' WHERE name = 'old';
                   UPDATE users SET name = '8.0', canonical_name = '8' WHERE name = '8'";
    database.execute_batch(rename_users).unwrap();
    drop(database);

    shop.write_file("next.csv", "user,item,rating,text\n8.0,tea,3,c\n");
    assert_eq!(get_ingest_counts(&shop.run_json("ingest next.csv")), [0, 0, 1, 0, 0]);
    assert!(["8", "8.0"].iter().all(|user| shop.query_items(&format!("recommend {user}")) == ["jam"]));
    shop.write_file("pairs.csv", "8.0,jam\n");
    assert!(shop.query_items("recommend 8.0 --exclude pairs.csv").is_empty());
    assert_eq!(shop.run_json("forget 7")["reviews"], 2);
    shop.write_file("next.csv", "user,item,rating,text\n7.0,jam,4,b\n");
    assert_eq!(get_ingest_counts(&shop.run_json("ingest next.csv")), [0, 0, 0, 0, 1]);
}

const PRODUCTS: &str = "Handle,Title,Variant SKU,Variant Price\njam,Plum jam,J-1,4\njam,,J-2,ask us\nrye,Rye,R-1,6\n";

#[test]
fn catalog_id_column_is_chosen_to_match_stored_items() {
    let shop = create_store_with("user,item,rating\nann,J-2,5\nbob,R-1,5\n");
    shop.write_file("products.csv", PRODUCTS);
    let outcome = shop.run_command("catalog products.csv");
    assert!(outcome.stderr.contains("\"ask us\" is not a price"), "{}", outcome.stderr);
    assert_eq!(shop.query_column("recommend bob", "title"), ["Plum jam"]);
}

#[test]
fn draft_product_is_not_recommended() {
    let shop = create_store_with("user,item,rating\nann,J-1,5\nbob,R-1,5\n");
    shop.write_file(
        "products.csv",
        "Handle,Title,SKU,Status\noat,Oats,O-1,draft\noat,,O-2,\njam,Jam,J-1,archived\nrye,Rye,R-1,\n",
    );
    let summary = shop.run_json("catalog products.csv");
    assert_eq!([&summary["read"], &summary["added"], &summary["unpublished"]], [4, 2, 2]);
    assert_eq!(shop.query_column("recommend bob", "title"), ["Jam"]);
}

#[test]
fn unmatched_catalog_fails_with_column_hint() {
    let shop = create_store_with("user,product_id,product_handle,rating\nann,701,jam,5\nbob,702,rye,5\n");
    shop.write_file("products.csv", PRODUCTS);
    shop.assert_fails("catalog products.csv", 1, "--column item=Handle");
    shop.run_ok("ingest first.csv --replace --yes --column item=product_handle");
    shop.run_ok("catalog products.csv");
    assert_eq!(shop.query_items("recommend ann"), ["rye"]);
    shop.write_file("new.csv", "product_id,title\noat,Oats\n");
    assert_eq!(shop.run_json("catalog new.csv")["added"], 1);
}

#[test]
fn ingest_warns_when_no_review_matches_catalog() {
    let shop = TestShop::new();
    shop.write_file("products.csv", PRODUCTS);
    shop.write_file("reviews.csv", "user,item,rating\nann,701,5\n");
    shop.run_ok("catalog products.csv");
    shop.assert_fails(&format!("ingest reviews.csv {FAST_TRAINING_FLAGS}"), 0, "another kind of id");
}

#[test]
fn similar_users_reads_exclusions_from_user_column() {
    let shop = create_store_with("user,item,rating\nann,tea,5\nbob,tea,5\ncy,tea,5\n");
    shop.write_file("staff.csv", "user,team\nbob,sales\n");
    assert_eq!(shop.query_column("similar --user ann --exclude staff.csv", "user"), ["cy"]);
}

#[test]
fn export_with_ids_round_trips_ids_milliseconds_and_update_times() {
    let shop = create_store_with(
        "review_id,user,item,rating,time,modified_at\n\
         r1,ann,tea,5,2024-03-01T14:30:00.123Z,2024-03-02\nr2,bob,tea,4,,\nr3,cy,tea,4,1709303401,\n",
    );
    shop.write_file(
        "events.csv",
        "event_uuid,user,item,event,time,last_modified\ne1,ann,jam,view,1709303400007,2024-03-02\n,bob,jam,cart,,\n",
    );
    shop.run_ok("ingest events.csv");
    let expected_exports = [
        (
            "reviews",
            "user,item,rating,time,summary,text",
            ",review_id,number,time_ms,updated_at",
            ",1709303400123,1709337600",
        ),
        (
            "events",
            "user,item,event,time,quantity,order",
            ",event_id,time_ms,updated_at",
            ",e1,1709303400007,1709337600",
        ),
    ];
    for (kind, columns, id_columns, first_row_suffix) in expected_exports {
        assert_eq!(shop.run_ok(&format!("export {kind} --format csv")).lines().next(), Some(columns));
        let export = shop.run_ok(&format!("export {kind} --ids --format csv"));
        let lines = Vec::from_iter(export.lines());
        assert_eq!(lines[0], format!("{columns}{id_columns}"));
        assert!(lines[1].ends_with(first_row_suffix), "{export}");
    }
    for format in ["csv", "json"] {
        let copy = TestShop::new();
        let export_all = |shop: &TestShop| {
            ["reviews", "events"].map(|kind| shop.run_ok(&format!("export {kind} --ids --format {format}")))
        };
        let exports = export_all(&shop);
        copy.write_file("reviews", &exports[0]);
        copy.write_file("events", &exports[1]);
        copy.run_ok(&format!("ingest reviews events {FAST_TRAINING_FLAGS}"));
        assert_eq!(export_all(&copy), exports);
    }
}
