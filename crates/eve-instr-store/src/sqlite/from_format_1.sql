-- Makes the tables of format 1 into those of `tables.sql`.

ALTER TABLE sessions ADD last_number INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD last_key BLOB NOT NULL DEFAULT x'00000000000000000000000000000000';
ALTER TABLE sessions ADD position INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD created INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD updated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD standing INTEGER;
ALTER TABLE sessions ADD turns INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD caller TEXT;
ALTER TABLE sessions ADD title TEXT;

-- The column also makes the inserts of a process fail that opened the store in format 1, and would
-- leave its session's row behind.
ALTER TABLE commits ADD is_cut INTEGER NOT NULL DEFAULT 0;

UPDATE sessions SET
    (last_number, last_key, updated, position) = (
        SELECT number, key, at, rowid FROM commits WHERE session = sessions.id
        ORDER BY number DESC LIMIT 1
    ),
    created = (SELECT at FROM commits WHERE session = sessions.id ORDER BY number LIMIT 1)
WHERE EXISTS (SELECT 1 FROM commits WHERE session = sessions.id);
