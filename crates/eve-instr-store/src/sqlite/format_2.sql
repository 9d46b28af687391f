-- From format 1 to 2. A new store is made in format 1, and takes the same way.

-- The latest commit is named apart from its row, so that the loss of that row shows.
ALTER TABLE sessions ADD last_number INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD last_key BLOB NOT NULL DEFAULT x'00000000000000000000000000000000';
ALTER TABLE sessions ADD position INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD created INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD updated INTEGER NOT NULL DEFAULT 0;
-- The heading. A session with no standing is unfiled.
ALTER TABLE sessions ADD standing INTEGER;
ALTER TABLE sessions ADD turns INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD caller TEXT;
ALTER TABLE sessions ADD title TEXT;

-- Whether it has splices. The column also makes the inserts of a process fail that opened the store
-- in format 1, and would leave its session's row behind.
ALTER TABLE commits ADD is_cut INTEGER NOT NULL DEFAULT 0;

UPDATE sessions SET
    (last_number, last_key, updated, position) = (
        SELECT number, key, at, rowid FROM commits WHERE session = sessions.id
        ORDER BY number DESC LIMIT 1
    ),
    created = (SELECT at FROM commits WHERE session = sessions.id ORDER BY number LIMIT 1)
WHERE EXISTS (SELECT 1 FROM commits WHERE session = sessions.id);

CREATE INDEX sessions_of_all ON sessions (position);
CREATE INDEX sessions_of_tenant ON sessions (tenant_digest, position);
CREATE INDEX sessions_not_idle ON sessions (position) WHERE standing IS NOT 0;

CREATE TABLE tenants (digest BLOB PRIMARY KEY, name TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE callers (
    session INTEGER NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (session, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX callers_by_digest ON callers (digest);

-- Text that many sessions have, and the places in commits from which it was cut.
CREATE TABLE texts (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, content BLOB NOT NULL) STRICT;
CREATE TABLE splices (
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    start INTEGER NOT NULL,
    text INTEGER NOT NULL,
    PRIMARY KEY (session, number, start)
) STRICT, WITHOUT ROWID;
CREATE INDEX splices_by_text ON splices (text);

CREATE TRIGGER drop_unused_text AFTER DELETE ON splices BEGIN
    DELETE FROM texts WHERE id = old.text AND NOT EXISTS (SELECT 1 FROM splices WHERE text = old.text);
END;

CREATE TRIGGER forget AFTER DELETE ON sessions BEGIN
    DELETE FROM callers WHERE session = old.id;
    DELETE FROM splices WHERE session = old.id;
    DELETE FROM tenants WHERE digest = old.tenant_digest
        AND NOT EXISTS (SELECT 1 FROM sessions WHERE tenant_digest = old.tenant_digest);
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
