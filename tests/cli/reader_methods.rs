//! Each typed query method of `Reader` returns the same results and errors as `Reader::answer`.

use std::{fmt::Debug, slice};

use parvecmf::{Answer, Basis, Error, Invalid, ListOptions, Neighbour, Notice, Reader, Recommendation, Users};
use serde_json::{Value, json};

use crate::harness::{SAMPLE_DATA, TestShop};

/// An [`Answer`] that owns its strings.
#[derive(Debug, PartialEq)]
enum OwnedAnswer {
    Notice(Notice),
    Recommendations(String, Vec<Recommendation>),
    Neighbours(Option<String>, Vec<Neighbour>),
    /// A prediction or an explanation.
    Json(Value),
}

struct Fixture {
    reader: Reader,
    /// Not the defaults, so that a method that drops its options fails.
    options: ListOptions,
    item: String,
    _shop: TestShop,
}

impl Fixture {
    fn new() -> Self {
        let shop = TestShop::with_sample_data();
        let item = SAMPLE_DATA.iter().next().unwrap().item;
        // Half of the orders have `item` with the same 6 companions, so that `together` has a full page.
        let mut orders = String::from("user,item,event,order\n");
        for order in 0..20 {
            let (first_item, prefix) = if order % 2 == 0 { (item.as_str(), "companion") } else { ("other", "filler") };
            for order_item in (0..6).map(|index| format!("{prefix}-{index}")).chain([first_item.to_owned()]) {
                orders += &format!("buyer-{order},{order_item},purchase,order-{order}\n");
            }
        }
        shop.write_file("orders.csv", orders);
        shop.run_ok("ingest orders.csv");
        let options = ListOptions { n: 3, offset: 1, ..ListOptions::default() };
        Self { reader: Reader::open(shop.store_path()).unwrap(), options, item, _shop: shop }
    }

    fn run_request(&self, request: Value) -> Result<Vec<OwnedAnswer>, Error> {
        let mut answers = Vec::new();
        self.reader.answer(&serde_json::from_value(request).unwrap(), |answer| {
            answers.push(match answer {
                Answer::Notice(notice) => OwnedAnswer::Notice(notice),
                Answer::Recommendations { user, list } => OwnedAnswer::Recommendations(user.into(), list),
                Answer::Items { source, list } => OwnedAnswer::Neighbours(source.map(String::from), list),
                Answer::Users(list) => OwnedAnswer::Neighbours(None, list),
                Answer::Prediction { prediction, .. } => OwnedAnswer::Json(json!(prediction)),
                Answer::Explanation(explanation) => OwnedAnswer::Json(json!(explanation)),
                other => panic!("unexpected answer {other:?}"),
            });
            Ok::<_, Error>(())
        })?;
        Ok(answers)
    }

    /// Runs `request` with [`Self::options`], and returns its answers without the notices.
    fn run_list_request(&self, mut request: Value) -> Vec<OwnedAnswer> {
        (request["n"], request["offset"]) = (json!(self.options.n), json!(self.options.offset));
        let mut answers = self.run_request(request).unwrap();
        answers.retain(|answer| !matches!(answer, OwnedAnswer::Notice(_)));
        answers
    }

    /// Asserts that `result` and `request` fail with the same message, and returns the error.
    #[track_caller]
    fn assert_same_error(&self, result: Result<impl Debug, Error>, request: Value) -> Error {
        let error = result.unwrap_err();
        assert_eq!(error.to_string(), self.run_request(request).unwrap_err().to_string());
        error
    }
}

#[test]
fn recommend_methods_match_answer() {
    let fixture = Fixture::new();
    let Fixture { reader, options, item, .. } = &fixture;
    let names = ["user-9", "stranger"].map(String::from);
    let expected = fixture.run_list_request(json!({"query": "recommend", "user": names}));
    let lists =
        names.clone().map(|name| OwnedAnswer::Recommendations(name.clone(), reader.recommend(&name, options).unwrap()));
    assert_eq!(expected, lists);

    for (users, request) in [
        (Users::Named(&names), json!({"query": "recommend", "user": names})),
        (Users::All, json!({"query": "recommend", "all": true})),
    ] {
        let mut lists = Vec::new();
        let collect_list = |user: &str, list: Vec<_>| {
            assert_eq!(list.len(), options.n);
            lists.push(OwnedAnswer::Recommendations(user.into(), list));
            Ok::<_, Error>(())
        };
        reader.recommend_each(users, options, collect_list).unwrap();
        assert!(lists.len() >= names.len());
        assert_eq!(lists, fixture.run_list_request(request));
    }

    let partly_known = [item.clone(), "nothing".into()];
    for (text, liked) in [(Some("tea"), &[][..]), (None, &partly_known), (Some("qqq"), &partly_known)] {
        let list = reader.recommend_for_visitor(text, liked, options).unwrap();
        assert!(list.len() == options.n && list[0].basis == Basis::Personal);
        let expected = fixture.run_list_request(json!({"query": "recommend", "text": text, "liked": liked}));
        assert_eq!(expected, [OwnedAnswer::Recommendations(String::new(), list)]);
    }
    let fallback = reader.recommend_for_visitor(None, &[], options).unwrap();
    assert_eq!((fallback[0].basis, &fallback), (Basis::Fallback, &reader.recommend("stranger", options).unwrap()));
}

#[test]
fn neighbour_methods_match_answer() {
    let fixture = Fixture::new();
    let Fixture { reader, options, item, .. } = &fixture;
    for (result, request) in [
        (reader.similar_items(item, options), json!({"query": "similar", "item": item})),
        (reader.similar_to_text("tea", options), json!({"query": "similar", "text": "tea"})),
        (reader.similar_users("user-9", options), json!({"query": "similar", "user": "user-9"})),
        (reader.together(slice::from_ref(item), options), json!({"query": "together", "item": [item]})),
        (reader.audience(item, options), json!({"query": "audience", "item": item})),
    ] {
        let list = result.unwrap();
        assert_eq!(Vec::from_iter(list.iter().map(|row| row.rank)), [2, 3, 4], "{request}");
        assert_eq!(fixture.run_list_request(request), [OwnedAnswer::Neighbours(None, list)]);
    }

    let mut lists = Vec::new();
    let collect_list = |source: &str, list| {
        lists.push(OwnedAnswer::Neighbours(Some(source.into()), list));
        Ok::<_, Error>(())
    };
    reader.similar_to_each(options, collect_list).unwrap();
    assert!(lists.len() >= SAMPLE_DATA.items);
    assert_eq!(lists, fixture.run_list_request(json!({"query": "similar", "all": true})));
}

#[test]
fn predict_explain_and_unmatched_filters_match_answer() {
    let fixture = Fixture::new();
    let Fixture { reader, item, .. } = &fixture;
    let pairs = [("user-9", item.as_str()), ("stranger", item), ("user-9", "nothing")];
    let predictions = reader.predict_pairs(&pairs).unwrap();
    assert!(predictions.iter().map(|row| row.basis).eq([Basis::Personal, Basis::Fallback, Basis::Fallback]));
    assert_eq!(predictions, pairs.map(|(user, item)| reader.predict(user, item).unwrap()));
    assert_eq!(
        fixture.run_request(json!({"query": "predict", "pairs": pairs})).unwrap(),
        Vec::from_iter(predictions.iter().map(|prediction| OwnedAnswer::Json(json!(prediction))))
    );

    for user in ["user-9", "stranger"] {
        let expected = fixture.run_request(json!({"query": "explain", "user": user, "item": item})).unwrap();
        assert_eq!(expected, [OwnedAnswer::Json(json!(reader.explain(user, item).unwrap()))]);
    }

    let mut request = json!({"only": [item], "exclude": ["nothing"], "brand": ["nothing"], "max_price": 3});
    let fields = reader.unmatched_filters(&serde_json::from_value(request.clone()).unwrap()).unwrap();
    assert_eq!(fields, ["exclude", "brand", "max_price"]);
    (request["query"], request["item"]) = (json!("similar"), json!(item));
    let notices = Vec::from_iter(fields.into_iter().map(|field| OwnedAnswer::Notice(Notice::UnmatchedFilter(field))));
    assert_eq!(fixture.run_request(request).unwrap()[..3], notices);
    assert_eq!(reader.unmatched_filters(&ListOptions::default()).unwrap(), [""; 0]);
}

#[test]
fn methods_return_documented_errors() {
    let fixture = Fixture::new();
    let Fixture { reader, options, item, .. } = &fixture;
    let unknown = ["nothing".to_owned()];
    for error in [
        fixture.assert_same_error(
            reader.recommend_for_visitor(None, &unknown, options),
            json!({"query": "recommend", "liked": unknown}),
        ),
        fixture.assert_same_error(
            reader.similar_items("nothing", options),
            json!({"query": "similar", "item": "nothing"}),
        ),
        fixture.assert_same_error(
            reader.similar_users("nothing", options),
            json!({"query": "similar", "user": "nothing"}),
        ),
        fixture.assert_same_error(reader.together(&unknown, options), json!({"query": "together", "item": unknown})),
        fixture.assert_same_error(reader.audience("nothing", options), json!({"query": "audience", "item": "nothing"})),
        fixture.assert_same_error(
            reader.explain("a", "nothing"),
            json!({"query": "explain", "user": "a", "item": "nothing"}),
        ),
    ] {
        assert!(matches!(&error, Error::Unknown { id, .. } if id == "nothing"), "{error}");
    }

    for error in [
        fixture.assert_same_error(
            reader.recommend_for_visitor(Some("qqq"), &unknown, options),
            json!({"query": "recommend", "text": "qqq", "liked": unknown}),
        ),
        fixture.assert_same_error(reader.similar_to_text("qqq", options), json!({"query": "similar", "text": "qqq"})),
    ] {
        assert!(matches!(error, Error::NoKnownWord), "{error}");
    }

    let brand_filter = ListOptions { brand: vec!["lumo".into()], ..ListOptions::default() };
    let empty_price_range = ListOptions { min_price: Some(3.0), max_price: Some(2.0), ..ListOptions::default() };
    for error in [
        fixture.assert_same_error(reader.together(&[], options), json!({"query": "together"})),
        fixture.assert_same_error(
            reader.similar_users("user-9", &brand_filter),
            json!({"query": "similar", "user": "user-9", "brand": ["lumo"]}),
        ),
        fixture.assert_same_error(
            reader.audience(item, &brand_filter),
            json!({"query": "audience", "item": item, "brand": ["lumo"]}),
        ),
        fixture.assert_same_error(
            reader.unmatched_filters(&empty_price_range),
            json!({"query": "recommend", "min_price": 3, "max_price": 2}),
        ),
    ] {
        assert!(matches!(error, Error::Invalid(Invalid::Request(_))), "{error}");
    }
}

#[test]
fn streaming_methods_stop_on_callback_error() {
    let fixture = Fixture::new();
    let Fixture { reader, options, .. } = &fixture;
    let mut call_count = 0;
    let mut return_error = || {
        call_count += 1;
        Err(Box::<dyn std::error::Error>::from("callback failed"))
    };
    let results = [
        reader.recommend_each(Users::All, options, |_, _| return_error()),
        reader.similar_to_each(options, |_, _| return_error()),
    ];
    assert_eq!(results.map(|result| result.unwrap_err().to_string()), ["callback failed"; 2]);
    assert_eq!(call_count, 2);
}
