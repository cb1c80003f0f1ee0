-- Format 2 to format 3. docs/storage.md lists the resulting tables.

-- Has one row from the commit of a migration's schema changes until its work on the model files is complete.
CREATE TABLE pending_migration (
    from_format       INTEGER NOT NULL,
    requires_training INTEGER NOT NULL
) STRICT;

-- The canonical spelling of an id that is stored in another one, such as `7` for `7.0`. NULL for all other rows.
ALTER TABLE users ADD COLUMN canonical_name TEXT;
ALTER TABLE items ADD COLUMN canonical_name TEXT;
CREATE INDEX users_by_canonical_name ON users (canonical_name) WHERE canonical_name NOT NULL;
CREATE INDEX items_by_canonical_name ON items (canonical_name) WHERE canonical_name NOT NULL;

-- The loads that saved no undo data, which are catalogue loads of format 1. Undo stops at them.
CREATE TABLE irreversible_loads (load INTEGER PRIMARY KEY) STRICT;
INSERT INTO irreversible_loads SELECT id FROM loads WHERE kind = 'catalog' AND sequence = 0;

-- `time` stays in seconds, because fingerprints and tombstones hash it. A NULL `millisecond` matches any value.
ALTER TABLE reviews ADD COLUMN millisecond INTEGER;
ALTER TABLE reviews ADD COLUMN updated_at INTEGER;  -- Unix seconds; when the source last changed the row

ALTER TABLE events ADD COLUMN millisecond INTEGER;
ALTER TABLE events ADD COLUMN updated_at INTEGER;
ALTER TABLE events ADD COLUMN name TEXT;  -- the event's id in the source system
-- 1 for a return that only records the status of its order line, and that a later status can revert.
ALTER TABLE events ADD COLUMN is_cancellation INTEGER NOT NULL DEFAULT 0;
CREATE INDEX events_by_basket ON events (basket) WHERE basket NOT NULL;
CREATE INDEX events_by_name ON events (name) WHERE name NOT NULL;

ALTER TABLE withdrawn_events ADD COLUMN millisecond INTEGER;
ALTER TABLE withdrawn_events ADD COLUMN updated_at INTEGER;
ALTER TABLE withdrawn_events ADD COLUMN name TEXT;
ALTER TABLE withdrawn_events ADD COLUMN is_cancellation INTEGER NOT NULL DEFAULT 0;

-- Format 2 stored a failed order line as a purchase directly followed by its return. A return that came with a later
-- load is a refund, which a resent export of the paid order must not revert.
UPDATE events SET is_cancellation = 1
WHERE kind = 'return' AND quantity IS NULL AND id NOT IN (SELECT first_event FROM loads) AND EXISTS (
    SELECT 1 FROM events AS line WHERE line.id = events.id - 1 AND line.kind = 'purchase'
        AND line.basket = events.basket AND line.item = events.item AND line.time IS events.time
);

-- Set for a dump of events, whose `first_review` and `lacks_` columns are unused. Format 2 recorded no such dumps, so
-- each of its ingests of events becomes one without a digest.
ALTER TABLE dumps ADD COLUMN first_event INTEGER;
ALTER TABLE dumps DROP COLUMN reviews_digest;
ALTER TABLE dumps DROP COLUMN rows;
INSERT INTO dumps (load, time, first_review, lacks_time, lacks_summary, lacks_text, first_event)
SELECT id, time, 0, 0, 0, 0, first_event FROM loads
WHERE first_event < ifnull(
    (SELECT min(first_event) FROM loads AS next WHERE next.id > loads.id), (SELECT last_event + 1 FROM state)
) ORDER BY id;

-- The `name` and `updated_at` of a review version or an event before a load overwrote them in place, for undo.
CREATE TABLE amendments (
    load       INTEGER NOT NULL,
    row_table  TEXT NOT NULL,  -- 'reviews' or 'events'
    row_id     INTEGER NOT NULL,
    name       TEXT,
    updated_at INTEGER,
    PRIMARY KEY (row_table, row_id, load)
) STRICT, WITHOUT ROWID;

-- When the source unpublished a review, so that an older export cannot publish it. The review itself is not stored.
CREATE TABLE unpublished (
    hash       BLOB NOT NULL,  -- SHA-256 of the salt and the review's key
    updated_at INTEGER NOT NULL,
    load       INTEGER NOT NULL,
    PRIMARY KEY (hash, updated_at)
) STRICT, WITHOUT ROWID;

-- The current reviews whose user has a newer current review of the same item. The model does not read them.
CREATE VIEW shadowed AS SELECT id, user, item FROM standing AS older WHERE EXISTS (
    SELECT 1 FROM standing AS newer WHERE newer.user = older.user AND newer.item = older.item AND newer.id != older.id
        AND (ifnull(newer.time, -1), ifnull(newer.millisecond, 0), newer.id)
            > (ifnull(older.time, -1), ifnull(older.millisecond, 0), older.id)
);

-- The reviews that the model reads, for a full scan: one pass over the index is cheaper than a lookup for each row.
CREATE VIEW modelled AS SELECT * FROM standing WHERE id NOT IN (
    SELECT id FROM (SELECT user, item FROM reviews WHERE user NOT NULL GROUP BY user, item HAVING count(*) > 1)
    CROSS JOIN shadowed USING (user, item)
);
