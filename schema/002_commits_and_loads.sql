-- Migrates format 1 to format 2. docs/storage.md lists the resulting tables.

-- Each transaction that the model must apply, starting at that of its base layer. A watermark identifies a commit by
-- sequence and stamp, which detects a model from another store, or one that is ahead of a restored database.
CREATE TABLE commits (
    sequence INTEGER PRIMARY KEY,
    stamp    INTEGER NOT NULL  -- random; 0 in format 1
) STRICT;

WITH RECURSIVE kept (number) AS (
    SELECT pruned FROM state UNION ALL SELECT number + 1 FROM kept, state WHERE number < sequence
)
INSERT INTO commits SELECT number, 0 FROM kept;

ALTER TABLE state DROP COLUMN sequence;
ALTER TABLE state DROP COLUMN pruned;
-- The sequence of a load that undo reverted. It stays set until no model contains data from that load.
ALTER TABLE state RENAME COLUMN unlearn TO undone;
UPDATE state SET undone = 0 WHERE undone NOT NULL;
-- A model trained before this sequence must be retrained.
ALTER TABLE state ADD COLUMN train_from INTEGER NOT NULL DEFAULT 0;
-- A forget in format 1 left the user's words in the vocabulary.
UPDATE state SET scrub = 1 WHERE EXISTS (SELECT 1 FROM erased);
ALTER TABLE state ADD COLUMN last_event INTEGER NOT NULL DEFAULT 0;

-- The undo stack: each ingest or catalogue load that changed something.
CREATE TABLE loads (
    id              INTEGER PRIMARY KEY,
    kind            TEXT NOT NULL,     -- 'ingest' or 'catalog'
    time            INTEGER NOT NULL,  -- Unix seconds
    sequence        INTEGER NOT NULL,  -- of its commit; 0 in format 1
    first_review    INTEGER NOT NULL,
    first_event     INTEGER NOT NULL,
    added           INTEGER NOT NULL,
    scale_before    TEXT,
    settings_before TEXT
) STRICT;

-- Format 1 records the time and count of an ingest only in `history`. Each ingest pushed a row onto `ingests` and each
-- undo popped one, so a row's id is the depth of that stack. The last catalogue load that changed something gets an odd
-- id between them: it is irreversible, and undo must stop there.
INSERT INTO loads
WITH runs AS (
    SELECT id, time, kind, details, sum((kind = 'ingest') - (kind = 'undo')) OVER (ORDER BY id) AS depth FROM history
), ingest_runs AS (
    SELECT max(id) AS run, depth, time, details ->> 'added' AS added FROM runs WHERE kind = 'ingest' GROUP BY depth
), kept AS (
    SELECT *, ifnull(lead(first_review) OVER (ORDER BY id), (SELECT last_review + 1 FROM main.state)) AS next_review
    FROM ingests LEFT JOIN ingest_runs ON depth = id
), last_catalog AS (
    SELECT id AS run, time FROM history
    WHERE kind = 'catalog' AND (details ->> 'added') + (details ->> 'updated') > 0 ORDER BY id DESC LIMIT 1
)
SELECT 2 * id AS id, 'ingest' AS kind, ifnull(time, 0) AS time, 0 AS sequence, first_review, 1 AS first_event,
    ifnull(added, 0) AS added, scale_before, settings_before
FROM kept WHERE scale_before NOT NULL OR settings_before NOT NULL OR first_review < next_review
UNION ALL
SELECT 2 * (SELECT ifnull(max(id), 0) FROM kept WHERE kept.run < last_catalog.run) + 1, 'catalog', time, 0,
    ifnull((SELECT min(first_review) FROM kept WHERE kept.run > last_catalog.run), last_review + 1), 1, 0, NULL, NULL
FROM last_catalog, main.state;

DROP TABLE ingests;

ALTER TABLE layouts RENAME COLUMN ingest TO load;
UPDATE layouts SET load = (SELECT id FROM loads WHERE id = 2 * load);

-- Each ingested file, for duplicate detection.
CREATE TABLE dumps (
    id             INTEGER PRIMARY KEY,
    load           INTEGER NOT NULL,  -- the newest load after its ingest, whose undo deletes this row; 0 if none
    digest         BLOB,              -- XXH3-128 of its raw and parsed rows; NULL in format 1
    reviews_digest BLOB,              -- the same for its reviews alone
    bare_digest    BLOB,              -- the same without the user column; NULL if no review had a user
    rows           INTEGER NOT NULL,
    time           INTEGER NOT NULL,  -- Unix seconds
    first_review   INTEGER NOT NULL,
    lacks_time     INTEGER NOT NULL,
    lacks_summary  INTEGER NOT NULL,
    lacks_text     INTEGER NOT NULL
) STRICT;

-- User ids that were declared to be a guest placeholder, or a real user. The newest row of a name applies.
CREATE TABLE declared_users (
    id       INTEGER PRIMARY KEY,
    load     INTEGER,
    name     TEXT NOT NULL,
    is_guest INTEGER NOT NULL
) STRICT;

-- The review's id in the source system. It is the only column that may be set after the insert.
ALTER TABLE reviews ADD COLUMN name TEXT;
-- The placeholder user id under which a guest's review was ingested, so that `forget` can find it by that id.
ALTER TABLE reviews ADD COLUMN alias TEXT;
CREATE INDEX reviews_by_name ON reviews (name, item) WHERE name NOT NULL;
CREATE INDEX reviews_by_time ON reviews (time) WHERE time NOT NULL;

INSERT INTO dumps
SELECT NULL, loads.id, NULL, NULL, NULL, 0, loads.time, first_review,
    count(reviews.time) = 0, total(octet_length(summary)) = 0, total(octet_length(text)) = 0
FROM loads JOIN reviews ON reviews.id >= first_review
    AND reviews.id < ifnull((SELECT min(first_review) FROM loads AS next WHERE next.id > loads.id), 1 << 32)
GROUP BY loads.id;

DROP VIEW standing;
ALTER TABLE superseded RENAME TO superseded_1;

-- The versions that are not current.
CREATE TABLE superseded (
    review    INTEGER PRIMARY KEY,
    successor INTEGER,  -- the version that replaced it; NULL for a review that its source withdrew
    load      INTEGER   -- the load whose undo makes it current again
) STRICT;

INSERT INTO superseded
SELECT review, cause, iif(review < cause, (SELECT max(id) FROM loads WHERE first_review <= cause), NULL)
FROM superseded_1;

DROP TABLE superseded_1;
CREATE INDEX superseded_by_successor ON superseded (successor);
CREATE INDEX superseded_by_load ON superseded (load) WHERE load NOT NULL;
CREATE VIEW standing AS SELECT * FROM reviews WHERE id NOT IN (SELECT review FROM superseded);

-- The number of its rows in `standing`.
ALTER TABLE items ADD COLUMN reviews INTEGER NOT NULL DEFAULT 0;
UPDATE items SET reviews = versions;
UPDATE items SET reviews = versions - gone
FROM (SELECT item, count(*) AS gone FROM superseded JOIN reviews ON id = review GROUP BY item) WHERE item = items.id;

ALTER TABLE catalog ADD COLUMN brand TEXT;
ALTER TABLE catalog ADD COLUMN price REAL;
-- The load that added the entry.
ALTER TABLE catalog ADD COLUMN arrival INTEGER NOT NULL DEFAULT 0;

-- The previous catalogue entry of each item that a load changed, for undo.
CREATE TABLE catalog_before (
    load        INTEGER NOT NULL,
    item        TEXT NOT NULL,     -- the name, because the item's id may have been freed
    existed     INTEGER NOT NULL,
    title       TEXT,
    category    TEXT,
    product     TEXT,
    description TEXT,
    brand       TEXT,
    price       REAL,
    arrival     INTEGER,
    PRIMARY KEY (load, item)
) STRICT;

-- Purchases and other events, in insertion order, repeats included. They share `users` and `items` with the reviews.
CREATE TABLE events (
    id          INTEGER PRIMARY KEY,
    user        INTEGER,           -- a guest's order is a user whose name starts with U+001A; NULL for other guests
    item        INTEGER NOT NULL,
    kind        TEXT NOT NULL,     -- 'purchase', 'cart', 'view' or 'return'
    time        INTEGER,           -- Unix seconds
    quantity    REAL,
    basket      TEXT,              -- the order id
    alias       TEXT,              -- set for a guest: the placeholder user id, or ''
    fingerprint INTEGER NOT NULL   -- XXH3 of item, kind, time, quantity and basket
) STRICT;

-- Time is the first column, so that each day's events are appended at the end of the index.
CREATE INDEX events_by_time ON events (time, item, user);

-- The events that a load removed, kept so that undo can restore them.
CREATE TABLE withdrawn_events (
    id          INTEGER PRIMARY KEY,
    user        INTEGER,
    item        INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    time        INTEGER,
    quantity    REAL,
    basket      TEXT,
    alias       TEXT,
    fingerprint INTEGER NOT NULL,
    load        INTEGER NOT NULL
) STRICT;

CREATE INDEX withdrawn_events_by_user ON withdrawn_events (user);
CREATE INDEX withdrawn_events_by_item ON withdrawn_events (item);

-- The number of their rows in `events`.
ALTER TABLE users ADD COLUMN events INTEGER NOT NULL DEFAULT 0;
ALTER TABLE items ADD COLUMN events INTEGER NOT NULL DEFAULT 0;

-- Set, instead of `review`, for an event that was removed or restored.
ALTER TABLE changes ADD COLUMN event INTEGER;
