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

CREATE INDEX orders_created ON orders (created_at, id);

-- The standalone runs whose result has not been printed, and whose place no other has taken.
CREATE TABLE open_runs (order_id TEXT PRIMARY KEY);
INSERT INTO open_runs SELECT id FROM orders WHERE record LIKE '%"is_standalone":true%' AND record NOT LIKE '%"delivered":true%';

-- `due_at` is when a worker must next look at it, and null while it is paused.
CREATE TABLE schedules (name TEXT PRIMARY KEY, due_at DOUBLE PRECISION, state TEXT NOT NULL);
