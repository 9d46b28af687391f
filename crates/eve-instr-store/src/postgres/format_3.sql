-- From format 2 to 3.

-- Digests, end to end.
ALTER TABLE eve_instr_documents ADD writers bytea NOT NULL DEFAULT '';

-- Its successor takes whole revisions.
DROP FUNCTION IF EXISTS eve_instr_delete(bytea[], bytea[], bytea[]);

UPDATE eve_instr_format SET version = 3;
