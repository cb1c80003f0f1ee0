//! Column name aliases of each field, including those of specific platforms. All are normalised by [`normalize_name`].

use unicode_normalization::UnicodeNormalization;

use crate::input::{Field, text::contains_word};

/// Removes case, spaces and punctuation: `User ID`, `user_id` and `userId` all become `userid`.
pub fn normalize_name(name: &str) -> String {
    // Truncate, since a data row that is tested as a header can be very long.
    name.chars().take(200).nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Normalises a table's column names, and qualifies those whose meaning depends on the platform's other columns.
pub fn normalize_columns(columns: &[String]) -> Vec<String> {
    let names = Vec::from_iter(columns.iter().map(|column| normalize_name(&column.replace('#', "number"))));
    let has_column = |expected: &str| names.iter().any(|name| name == expected);
    let has_line_items = names.iter().any(|name| name.starts_with("lineitem"));
    let (is_woocommerce, is_shopify) =
        (has_column("parent") && has_column("sku"), has_column("handle") || has_column("urlhandle"));
    let qualify_name = |name: &String| match name.as_str() {
        "name" if has_line_items => "ordername".to_owned(),
        "id" if is_woocommerce => "postid".to_owned(),
        "type" if is_shopify => "producttype".to_owned(),
        _ => name.clone(),
    };
    names.iter().map(qualify_name).collect()
}

/// Whether user id 0 denotes a guest: in WordPress exports, and in any table with an email column.
pub fn is_zero_id_guest(names: &[String]) -> bool {
    const WORDPRESS_SUBSTRINGS: [&str; 6] =
        ["commentauthor", "commentpostid", "billing", "customeruser", "productqty", "gmt"];
    names.iter().any(|name| {
        find_alias_rank(get_secondary_aliases(Field::User), name).is_some()
            || WORDPRESS_SUBSTRINGS.iter().any(|substring| name.contains(substring))
    })
}

/// Space-separated aliases of a field, best rank first. Two columns of the best rank present are ambiguous.
pub type RankedAliases = &'static [&'static str];

const USER_IDS: &str =
    "user userid reviewerid customerid reviewuserid authorid memberid clientid buyerid accountid uid";
const EMAILS: &str = "email revieweremail customeremail useremail authoremail emailaddress";
const OTHER_EMAILS: &str = "commentauthoremail emailbilling billingemail buyeremail";
const USER_NAMES: &str = "username reviewsusername reviewer customer usernumber customernumber";
const ITEM_IDS: &str = "item itemid productid productproductid parentasin asin businessid sku productsku movieid \
    bookid hotelid listingid gmapid appid recipeid";
const ITEM_HANDLES: &str = "product producthandle handle urlhandle isbn";
const ITEM_NUMBERS: &str = "itemnumber productnumber skunumber";
const SHOP_CODES: &str = "stockcode lineitemsku itemsku articleid";
pub const HANDLES: &str = "handle urlhandle producthandle";
pub const CATEGORY_LISTS: &str = "categories productcategories genres genre";
const STATUS_COLUMNS: &str =
    "reviewstatus moderationstatus approvalstatus commentapproved curated poststatus status state";
/// Boolean columns in which true means published.
pub const PUBLISHED_FLAGS: &str = "published ispublished publishedononlinestore approved isapproved visible isvisible";
/// Boolean columns in which true means unpublished.
pub const UNPUBLISHED_FLAGS: &str = "hidden ishidden spam isspam deleted isdeleted rejected unpublished archived";
/// Columns that contain a time only if the row was cancelled or deleted.
pub const CANCELLATION_TIMES: &str = "cancelledat canceledat deletedat";
pub const PARENT_IDS: &str = "parent parentid parentsku productparent postparent";
/// WooCommerce's quantity net of refunds.
pub const NET_QUANTITY: &str = "quantityrefund";
/// Patterns for names concatenated from [`TIME_WORDS`]: with a UTC marker, unrestricted, and also with [`ORDER_WORDS`].
const UTC_TIME_PATTERN: &str = "*utc";
const TIME_PATTERN: &str = "*";
const ORDER_TIME_PATTERN: &str = "*order";
const TIME_WORDS: &str = "timestamp date time unix epoch created creation submitted submission posted written added \
    reviewed review comment rated rating event local utc gmt seconds millis ms ts at on of";
const ORDER_WORDS: &str = "ordered order placed purchased purchase transaction invoice sale";
const TIMESTAMPS: &str = "timestamp unixreviewtime unixtime";
const DATES: &str = "time date datetime reviewtime reviewdate reviewsdate createdat created datecreated createddate \
    creationdate submissiontime submittedat reviewedat";

pub fn get_event_aliases(field: Field) -> RankedAliases {
    match field {
        Field::User => {
            &[USER_IDS, "visitorid userpseudoid customeruser customeruserid", EMAILS, OTHER_EMAILS, USER_NAMES]
        }
        Field::Item => {
            &[ITEM_IDS, SHOP_CODES, ITEM_HANDLES, "lineitemname itemname productname", ITEM_NUMBERS, "commentpostid"]
        }
        Field::Time => &[
            TIMESTAMPS,
            "eventtime eventtimestamp orderdate ordertime invoicedate purchasedate purchasetime transactiondate \
             orderedat purchasedat",
            DATES,
            "eventdate processedat paidat paiddate",
            UTC_TIME_PATTERN,
            TIME_PATTERN,
            ORDER_TIME_PATTERN,
            "tdat dt ds datum fecha",
        ],
        Field::Status => &["financialstatus", "orderstatus", "status"],
        _ => get_default_aliases(field),
    }
}

/// Like [`get_event_aliases`], for a file that is known to contain events, in which the id is the event's.
pub fn get_event_file_aliases(field: Field) -> RankedAliases {
    match field {
        // In order exports, `id` is the order's id, and `order_item_id` is often a position within the order.
        Field::Id => &["eventid", "eventuuid", "messageid", "insertid", "lineitemid", "interactionid", "activityid"],
        _ => get_event_aliases(field),
    }
}

pub fn get_default_aliases(field: Field) -> RankedAliases {
    match field {
        Field::User => &[USER_IDS, EMAILS, OTHER_EMAILS, USER_NAMES],
        Field::Item => &[ITEM_IDS, ITEM_HANDLES, ITEM_NUMBERS, "commentpostid"],
        Field::Rating => {
            &["rating ratings stars star starrating score overall overallrating reviewrating reviewscore reviewstars \
             reviewsrating ratingvalue"]
        }
        Field::Time => &[
            TIMESTAMPS,
            DATES,
            "publishedat datepublished postedat dateadded",
            UTC_TIME_PATTERN,
            TIME_PATTERN,
            "updatedat",
            "dateupdated publisheddate dt ds datum fecha",
        ],
        Field::Summary => &["summary reviewsummary headline reviewheadline reviewtitle reviewstitle", "title subject"],
        Field::Text => &[
            "text reviewtext reviewstext review body reviewbody content reviewcontent",
            "comment comments commentcontent message feedback reviews",
        ],
        Field::Helpful => &[
            "helpful",
            "helpfulvotes",
            "helpfulvote",
            "helpfulnessnumerator totalpositivefeedbackcount",
            "helpfulness reviewhelpfulness",
            "helpfulcount",
            "useful votesuseful",
            "vote",
            "upvotes",
            "thumbsup",
            "nvotes votesup thumbsupcount",
        ],
        Field::Id => &["reviewid", "reviewsid", "reviewuuid", "commentid"],
        Field::UpdatedAt => &[
            "updatedatutc updatedatgmt dateupdatedgmt datemodifiedgmt postmodifiedgmt modifiedgmt",
            "updatedat",
            "dateupdated updateddate updatedon updatedtime updatetime updatedate timestampupdated",
            "modifiedat datemodified modifieddate modifiedon modifiedtime modificationdate modificationtime postmodified",
            "lastupdated lastupdatedat lastupdateddate lastupdate lastupdatedate lastupdatetime",
            "lastmodified lastmodifiedat lastmodifieddate lastmodifiedtime lastmodificationtime",
            "editedat dateedited lastedited",
            "updated modified",
        ],
        Field::Rank => &["rank", "position"],
        Field::Event => {
            &["event eventtype", "eventname", "action activity behavior behaviortype interaction interactiontype"]
        }
        Field::Quantity => {
            &["quantity qty lineitemquantity itemquantity productqty productquantity units", NET_QUANTITY]
        }
        Field::Order => &[
            "order orderid transactionid invoice invoiceno invoiceid basket basketid",
            "ordernumber orderno ordername invoicenumber",
        ],
        Field::Status => &[STATUS_COLUMNS, PUBLISHED_FLAGS, UNPUBLISHED_FLAGS],
        Field::Brand => {
            &["brand brandname", "brands", "vendor", "manufacturer", "maker", "developer", "publisher", "store"]
        }
        Field::Price => &["price", "variantprice", "unitprice", "regularprice", "listprice", "saleprice"],
        Field::Title => &["title producttitle itemtitle", "name productname itemname", "posttitle"],
        Field::Category => &[
            "category productcategory itemcategory categoryname",
            CATEGORY_LISTS,
            "maincategory maincat",
            "producttype",
        ],
        Field::Group => &["group groupid itemgroup itemgroupid productgroup", PARENT_IDS],
        Field::Description => &[
            "description productdescription itemdescription",
            "bodyhtml longdescription desc postcontent",
            "shortdescription",
            "features feature",
        ],
    }
}

/// Returns the aliases of a field's secondary columns, which supplement or substitute for its primary column.
pub fn get_secondary_aliases(field: Field) -> RankedAliases {
    match field {
        Field::User => &[EMAILS, OTHER_EMAILS],
        Field::Item => {
            &[ITEM_IDS, ITEM_HANDLES, ITEM_NUMBERS, SHOP_CODES, "variantsku variantid id postid ean gtin upc barcode"]
        }
        Field::Status => {
            &[STATUS_COLUMNS, "financialstatus orderstatus", PUBLISHED_FLAGS, UNPUBLISHED_FLAGS, CANCELLATION_TIMES]
        }
        // Unix milliseconds, which refine a primary column in seconds.
        Field::Time => &["timems timestampms"],
        Field::Quantity => &[NET_QUANTITY],
        Field::Category | Field::Description | Field::Price => get_default_aliases(field),
        _ => &[],
    }
}

/// Returns the rank of the normalised `name` among `aliases`; lower is better.
pub fn find_alias_rank(aliases: RankedAliases, name: &str) -> Option<usize> {
    aliases.iter().position(|&names| match names {
        UTC_TIME_PATTERN => (name.contains("utc") || name.contains("gmt")) && matches_time_pattern(name, &[TIME_WORDS]),
        TIME_PATTERN => matches_time_pattern(name, &[TIME_WORDS]),
        ORDER_TIME_PATTERN => matches_time_pattern(name, &[TIME_WORDS, ORDER_WORDS]),
        _ => contains_word(names, name),
    })
}

/// Matches `review_creation_date`, `comment_date_gmt` and `submitted_on`, but not `reply_date` or `review`.
fn matches_time_pattern(name: &str, words: &[&str]) -> bool {
    let time_markers = ["date", "time", "epoch", "edat", "edon", "enat", "enon", "created"];
    name.len() <= 40
        && (name == "ts" || time_markers.iter().any(|word| name.contains(word)))
        && is_concatenation_of(name, words)
}

fn is_concatenation_of(name: &str, words: &[&str]) -> bool {
    let mut suffixes = words.iter().flat_map(|words| words.split(' ')).filter_map(|word| name.strip_prefix(word));
    name.is_empty() || suffixes.any(|suffix| is_concatenation_of(suffix, words))
}

/// Whether `name` denotes a date other than the row's own, such as a reply, birth or shipping date.
pub fn is_unrelated_time(name: &str) -> bool {
    const UNRELATED_STEMS: &str = "reply respon birth dob release launch since join signup regist expir \
        export sync ship deliver modif updat cancel refund delet";
    UNRELATED_STEMS.split(' ').any(|stem| name.contains(stem))
}

/// Whether column `other` takes precedence over `name`. Reviews belong to the parent product, not to a variant.
pub fn is_superseded_by(name: &str, other: &str) -> bool {
    (name, other) == ("asin", "parentasin")
}
