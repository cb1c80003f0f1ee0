-- Format 1 of the source of truth. docs/storage.md explains the invariants.

-- Exactly one row.
CREATE TABLE state (
    sequence    INTEGER NOT NULL,  -- incremented by each transaction that the model must apply
    pruned      INTEGER NOT NULL,  -- `changes` is complete only above this sequence
    last_review INTEGER NOT NULL,  -- the highest allocated ids; only a completed undo frees user and item ids
    last_user   INTEGER NOT NULL,
    last_item   INTEGER NOT NULL,
    unlearn     INTEGER,           -- set by undo until the model has dropped all reviews from this id on
    scrub       INTEGER NOT NULL,  -- set by forget until the erased data is purged from every file
    salt        BLOB NOT NULL,
    scale       TEXT NOT NULL,     -- JSON
    settings    TEXT NOT NULL      -- JSON
) STRICT;

INSERT INTO state VALUES (0, 0, 0, 0, 0, NULL, 0, randomblob(32), '{"min":0.5,"max":5.0}', '{}');

CREATE TABLE users (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX users_by_name ON users (name);

CREATE TABLE items (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL UNIQUE,
    versions    INTEGER NOT NULL DEFAULT 0,  -- the number of its rows in `reviews`
    hidden      INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX items_hidden ON items (id) WHERE hidden;

CREATE TABLE catalog (
    item        INTEGER PRIMARY KEY,
    title       TEXT,
    category    TEXT,
    product     TEXT,  -- the catalogue's `group`
    description TEXT
) STRICT;

CREATE INDEX catalog_by_category ON catalog (category);

-- Every version of every review, in insertion order. Rows are immutable.
CREATE TABLE reviews (
    id          INTEGER PRIMARY KEY,
    user        INTEGER,           -- NULL for a guest
    item        INTEGER NOT NULL,
    rating      REAL NOT NULL,
    time        INTEGER,           -- Unix seconds
    helpful     INTEGER,
    fingerprint INTEGER NOT NULL,  -- XXH3 of rating, time, summary and text
    summary     TEXT NOT NULL,
    text        TEXT NOT NULL
) STRICT;

CREATE INDEX reviews_by_pair ON reviews (user, item, fingerprint);

-- The versions that are not current. `cause` is the later-inserted of the two conflicting versions.
CREATE TABLE superseded (
    review INTEGER PRIMARY KEY,
    cause  INTEGER NOT NULL
) STRICT;

-- The current version of each review.
CREATE VIEW standing AS SELECT * FROM reviews WHERE id NOT IN (SELECT review FROM superseded);

-- The changes that the model must apply besides new reviews: a version that stopped being current or became current
-- again or, where `review` is NULL, an item's catalogue entry.
CREATE TABLE changes (
    sequence INTEGER NOT NULL,
    review   INTEGER,
    user     INTEGER,
    item     INTEGER NOT NULL
) STRICT;

CREATE INDEX changes_by_sequence ON changes (sequence);

-- Tombstones of forgotten users and removed reviews: matching rows dated up to `time` are rejected.
CREATE TABLE erased (
    hash BLOB PRIMARY KEY,  -- SHA-256 of the salt, the user and, for a review, the item
    time INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The ingests that undo can revert, with the values that they overwrote.
CREATE TABLE ingests (
    id              INTEGER PRIMARY KEY,
    first_review    INTEGER NOT NULL,
    scale_before    TEXT,
    settings_before TEXT
) STRICT;

-- The column mapping of each input layout. The newest row of a key applies.
CREATE TABLE layouts (
    id     INTEGER PRIMARY KEY,
    ingest INTEGER,
    key    TEXT NOT NULL,
    layout TEXT NOT NULL  -- JSON
) STRICT;

CREATE TABLE history (
    id      INTEGER PRIMARY KEY,
    time    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    details TEXT NOT NULL  -- JSON
) STRICT;
