//! Catalogue formats of shops and public data sets.

use parvecmf::CatalogEntry;

use super::*;

fn read_catalog(content: impl AsRef<[u8]>) -> Result<Vec<CatalogEntry>, InputError> {
    let mut entries = Vec::new();
    with_file(content, |source| {
        input::read_catalog(std::slice::from_ref(source), &ReadOptions::default(), &[], &mut |row| {
            if let Row::Good(entry) = row {
                entries.push(entry);
            }
            ControlFlow::Continue(())
        })
    })?;
    Ok(entries)
}

#[test]
fn csv_and_json_catalogs_parse_to_the_same_entry() {
    let to_option = |text: &str| Some(text.to_owned());
    let tea = CatalogEntry {
        item: "007".into(),
        title: to_option("Tea"),
        category: to_option("Food > Drinks"),
        group: None,
        description: to_option("Green.\nMild."),
        ..CatalogEntry::default()
    };
    for content in [
        "Product\n\nID;Name;Category;Group;Description\n007;Tea;Food > Drinks;;\"Green.\nMild.\"\n",
        r#"{"asin":"007","title":"Tea","categories":[["Food","Drinks"]],"description":["Green.","Mild."],"details":{"a":1}}"#,
    ] {
        assert_eq!(read_catalog(content).unwrap(), std::slice::from_ref(&tea));
    }
    assert_error_contains(
        &read_catalog("id,sku,name\n1,T-1,Tea\n").unwrap_err(),
        &["\"sku\", \"id\"", "item column is ambiguous"],
    );
}

/// Formats each entry as `item;title;category;group;description`.
#[track_caller]
fn read_entry_lines(content: impl AsRef<[u8]>) -> Vec<String> {
    let format_entry = |entry: CatalogEntry| {
        let fields = [Some(entry.item), entry.title, entry.category, entry.group, entry.description];
        fields.map(Option::unwrap_or_default).join(";")
    };
    read_catalog(content).unwrap().into_iter().map(format_entry).collect()
}

#[test]
fn category_columns_merge_and_empty_description_falls_back() {
    let rows = r#"{"parent_asin":"p","title":"Pots &amp; Lids","main_category":"Home","categories":["Kitchen","Pots, Pans"],"description":[],"features":["<b>Cast</b> iron"]}
        {"parent_asin":"q","main_category":"Home","categories":[["Home","Rugs"],["Sale"]]}
        {"parent_asin":"r","categories":[{"id":4,"name":"Mats"}]}"#;
    assert_eq!(
        read_entry_lines(rows),
        ["p;Pots & Lids;Kitchen > Pots, Pans|Home;;Cast iron", "q;;Home > Rugs|Sale;;", "r;;Mats;;"]
    );
    assert_eq!(read_entry_lines("business_id,categories\nb,\"Bars, Pubs\"\n"), ["b;;Bars|Pubs;;"]);
    assert_eq!(read_entry_lines(load_fixture("typed.parquet"))[0], "pan;;Home > Pans|Sale;;");
}

#[test]
fn parent_and_variants_share_a_group() {
    let woocommerce = "ID,Type,SKU,Name,Categories,Parent\n5,variable,CAP,Cap,\"Wear > Hats, New\",\n\
        6,variation,CAP-R,Red cap,,CAP\n7,variable,,Sock,Wear,\n8,variation,SOCK-S,Small sock,,id:7\n";
    assert_eq!(
        read_entry_lines(woocommerce),
        ["CAP;Cap;Wear > Hats|New;CAP;", "CAP-R;Red cap;Wear > Hats|New;CAP;", "SOCK-S;Small sock;Wear;id:7;"]
    );
    assert_eq!(read_entry_lines("item,parent_id\n1,0\n2,NULL\n3,2.0\n"), ["1;;;1;", "2;;;2;", "3;;;2;"]);
    assert_eq!(read_entry_lines("item,group\n1,0\n2,1\n"), ["1;;;;", "2;;;1;"]);
}

#[test]
fn shopify_variants_inherit_fields_from_first_row() {
    let rows = "URL handle,Title,Description,Type,SKU,Price\njam,Jam,<p>Plum</p><p>Sweet</p>,Spreads,'001,4\n\
        jam,,,,J-2,7\njam,,,,,\n";
    assert_eq!(read_entry_lines(rows), ["001;Jam;Spreads;jam;Plum\nSweet", "J-2;Jam;Spreads;jam;Plum\nSweet"]);
    let by_handle = read_catalog(rows.replace("SKU", "Variant SKU")).unwrap();
    let items_and_prices = Vec::from_iter(by_handle.iter().map(|entry| (entry.item.as_str(), entry.price)));
    assert_eq!(items_and_prices, [("jam", Some(4.0)); 3]);
}
