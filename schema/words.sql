-- The catalogue's full-text index, from format 2 on. src/store/sqlite/word_index.rs fills it with tokenised terms.

CREATE VIRTUAL TABLE words USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = 'porter ascii'
);

-- Every word that has occurred in a title, a brand or a category, for typo correction.
CREATE TABLE spellings (
    word     TEXT PRIMARY KEY,
    reversed TEXT NOT NULL UNIQUE
) STRICT, WITHOUT ROWID;
