-- From format 1 to 2. A new store is made in format 1, and takes the same way.

-- The latest commit is named apart from its row, so that the loss of that row shows.
ALTER TABLE sessions ADD COLUMN last_number INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN last_key BLOB NOT NULL DEFAULT x'';

UPDATE sessions SET (last_number, last_key) = (
    SELECT number, key FROM commits WHERE session = sessions.id ORDER BY number DESC LIMIT 1
) WHERE EXISTS (SELECT 1 FROM commits WHERE session = sessions.id);

-- A trigger, so that a process that opened the store before this migration keeps it true.
CREATE TRIGGER advance AFTER INSERT ON commits BEGIN
    UPDATE sessions SET last_number = new.number, last_key = new.key WHERE id = new.session;
END;

CREATE TABLE documents (
    tenant_digest BLOB NOT NULL,
    name_digest BLOB NOT NULL,
    owner_digest BLOB,
    name TEXT NOT NULL,
    owner TEXT,
    version BLOB NOT NULL,
    updated INTEGER NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (tenant_digest, name_digest)
) STRICT;
CREATE INDEX documents_by_owner ON documents (tenant_digest, owner_digest, name_digest);
