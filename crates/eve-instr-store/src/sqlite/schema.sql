-- Every byte that came from a user is in this table, and the others hold numbers and digests.
-- Rows are only added at the end or set to NULL, so SQLite never moves one to another page, which
-- would leave a copy behind that erasing could not reach.
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    bytes BLOB
) STRICT;

CREATE TABLE sessions (
    tenant_digest BLOB NOT NULL,
    name_digest BLOB NOT NULL,
    id INTEGER NOT NULL, -- also the text that holds its name
    checkpoint_number INTEGER,
    checkpoint_text INTEGER,
    PRIMARY KEY (tenant_digest, name_digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE commits (
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    key BLOB NOT NULL,
    at INTEGER NOT NULL,
    entries_text INTEGER NOT NULL,
    PRIMARY KEY (session, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE deliveries (
    session INTEGER NOT NULL,
    digest BLOB NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (session, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE upkeep (erased_bytes INTEGER NOT NULL) STRICT;
INSERT INTO upkeep VALUES (0);
