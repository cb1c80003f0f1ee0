//! Merges the users that formats 1 and 2 stored for different letter cases of one e-mail address.

use foldhash::HashMap;

use crate::{
    Result,
    id::UserId,
    input::ids,
    store::sqlite::{CommitLogRepository, Database},
};

/// Moves the rows of each user in `temp.merged_users` to its target. Logging them hides the user from the serving model.
const MERGE_USERS: &str = "
    INSERT INTO changes (sequence, review, event, user, item)
    SELECT (SELECT max(sequence) + 1 FROM commits), * FROM (
        SELECT id, NULL, user, item FROM reviews WHERE user IN (SELECT source FROM merged_users)
        UNION ALL SELECT NULL, id, user, item FROM events WHERE user IN (SELECT source FROM merged_users)
    );
    UPDATE reviews SET user = target FROM merged_users WHERE user = source;
    UPDATE events SET user = target FROM merged_users WHERE user = source;
    UPDATE withdrawn_events SET user = target FROM merged_users WHERE user = source;
    UPDATE users SET events = events + moved FROM (
        SELECT target, sum(events) AS moved FROM merged_users JOIN users ON id = source GROUP BY target
    ) WHERE id = target;
    DELETE FROM users WHERE id IN (SELECT source FROM merged_users);
    DROP TABLE merged_users";

/// The first stored spelling remains. If both had reviewed an item, both reviews stay current. A patch cannot move a
/// row to another user, so a merge requires training.
pub fn merge_email_spellings(database: &Database) -> Result<()> {
    fold_declared_users(database)?;
    let (mut first_ids, mut merges) = (HashMap::<String, UserId>::default(), Vec::new());
    let query = "SELECT id, name FROM users WHERE instr(name, '@') ORDER BY id";
    for (id, name) in database.query_rows::<(UserId, String)>(query, [], |row| row.try_into())? {
        let canonical = ids::fold_email(&ids::normalize_id(&name)).into_owned();
        if canonical != name {
            database.execute_statement("UPDATE users SET canonical_name = ? WHERE id = ?", (&canonical, id))?;
        }
        let first_id = *first_ids.entry(canonical).or_insert(id);
        merges.extend((first_id != id).then_some((id, first_id)));
    }
    if merges.is_empty() {
        return Ok(());
    }
    database.connection.execute_batch("CREATE TEMP TABLE merged_users (source INTEGER PRIMARY KEY, target INTEGER)")?;
    for merge in merges {
        database.execute_statement("INSERT INTO merged_users VALUES (?, ?)", merge)?;
    }
    database.connection.execute_batch(MERGE_USERS)?;
    let commit = CommitLogRepository::new(database).append_commit()?;
    database.execute_statement("UPDATE state SET train_from = ?", [commit.sequence]).map(drop)
}

/// Guest placeholders and declarations are stored in their canonical spelling.
fn fold_declared_users(database: &Database) -> Result<()> {
    for name in database.query_column::<String>("SELECT DISTINCT name FROM declared_users", [])? {
        let canonical = ids::fold_email(&name);
        if canonical != name {
            for (table, column) in
                [("declared_users", "name"), ("reviews", "alias"), ("events", "alias"), ("withdrawn_events", "alias")]
            {
                let update = format!("UPDATE {table} SET {column} = ? WHERE {column} = ?");
                database.execute_statement(&update, (&*canonical, &name))?;
            }
        }
    }
    Ok(())
}
