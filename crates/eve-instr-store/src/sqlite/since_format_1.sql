-- What has been added since format 1, beside the columns of `tables.sql`.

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
    name TEXT NOT NULL,
    owner TEXT,
    version BLOB NOT NULL,
    updated INTEGER NOT NULL,
    content BLOB NOT NULL,
    -- Digests, end to end.
    writers BLOB NOT NULL DEFAULT x'',
    UNIQUE (tenant_digest, name_digest)
) STRICT;
