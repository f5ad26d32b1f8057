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
