-- From format 1 to 2. A new store is made in format 1, and takes the same way.

-- Whether it has splices. With no default, the column also makes the inserts of a worker fail that
-- opened the store in format 1, and would leave its session's index entry behind.
ALTER TABLE eve_instr_commits ADD is_cut boolean NOT NULL DEFAULT false;
ALTER TABLE eve_instr_commits ALTER is_cut DROP DEFAULT;

-- `standing` is the turn's status, and NULL marks an unindexed session.
CREATE SEQUENCE eve_instr_positions;
ALTER TABLE eve_instr_sessions
    ADD position bigint NOT NULL DEFAULT 0,
    ADD standing bigint,
    ADD turns bigint NOT NULL DEFAULT 0,
    ADD caller bytea,
    ADD title bytea;
UPDATE eve_instr_sessions SET position = ranked.position FROM (
    SELECT id, row_number() OVER (ORDER BY updated, name DESC) AS position FROM eve_instr_sessions
) AS ranked WHERE ranked.id = eve_instr_sessions.id;
PERFORM setval('eve_instr_positions', max(position)) FROM eve_instr_sessions;
ALTER TABLE eve_instr_sessions ALTER position SET DEFAULT nextval('eve_instr_positions');

CREATE INDEX ON eve_instr_sessions (position);
CREATE INDEX ON eve_instr_sessions (tenant, position);
CREATE INDEX ON eve_instr_sessions (position) WHERE standing IS DISTINCT FROM 0;
IF (SELECT count(*) FROM eve_instr_sessions) >= 1000 THEN ANALYZE eve_instr_sessions; END IF;

-- Digests are indexed, since a caller's id or a document's name can be too long for an index.
CREATE TABLE eve_instr_callers (
    session bigint REFERENCES eve_instr_sessions ON DELETE CASCADE,
    digest bytea,
    PRIMARY KEY (session, digest)
);
CREATE INDEX ON eve_instr_callers (digest);

-- Text that many sessions have, and the places in commits from which it was cut.
-- A digest is not unique, so that no writer waits for another, such as a long import, that is adding
-- the same text. Each then keeps a copy.
CREATE TABLE eve_instr_texts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest bytea NOT NULL,
    content bytea NOT NULL
);
CREATE INDEX ON eve_instr_texts (digest);
CREATE TABLE eve_instr_splices (
    session bigint REFERENCES eve_instr_sessions ON DELETE CASCADE,
    number bigint,
    start bigint,
    text bigint NOT NULL,
    PRIMARY KEY (session, number, start)
);
CREATE INDEX ON eve_instr_splices (text);

CREATE TABLE eve_instr_documents (
    tenant bytea,
    name_digest bytea,
    name bytea NOT NULL,
    owner bytea,
    version bytea NOT NULL,
    updated bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (tenant, name_digest)
);

UPDATE eve_instr_format SET version = 2;
