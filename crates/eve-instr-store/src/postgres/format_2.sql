-- From format 1 to 2. A new store is made in format 1, and takes the same way.
DO $migration$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('eve_instr_format'));
IF (SELECT max(version) FROM eve_instr_format) > 1 THEN RETURN; END IF;

-- Digests are indexed, since a name or an owner can be too long for an index.
CREATE TABLE eve_instr_documents (
    tenant bytea,
    name_digest bytea,
    owner_digest bytea,
    name bytea NOT NULL,
    owner bytea,
    version bytea NOT NULL,
    updated bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (tenant, name_digest)
);
CREATE INDEX ON eve_instr_documents (tenant, owner_digest, name_digest);

UPDATE eve_instr_format SET version = 2;
END $migration$
