-- A worker of format 1 that still has the store open reads this column first in every transaction. Under a new name,
-- each of them fails before it writes.
ALTER TABLE orders RENAME COLUMN state TO record;

-- What programs printed. `sequence` is the number of bytes so far.
CREATE TABLE logs (
    order_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (order_id, task_id, sequence)
);

CREATE INDEX order_keys_order ON order_keys (order_id);
-- A `gc` of format 1 that was killed left these.
DELETE FROM order_keys WHERE NOT EXISTS (SELECT 1 FROM orders WHERE id = order_id);

-- What models answered in evaluations, by a digest of the request.
CREATE TABLE replies (name TEXT PRIMARY KEY, updated_at DOUBLE PRECISION NOT NULL, state TEXT NOT NULL);

-- Each evaluation's report.
CREATE TABLE evaluations (id TEXT PRIMARY KEY, updated_at DOUBLE PRECISION NOT NULL, summary TEXT NOT NULL, report TEXT NOT NULL);
