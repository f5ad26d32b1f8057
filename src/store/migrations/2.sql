-- A worker of format 1 that still has the store open reads this column first in every transaction. Under a new name,
-- each of them fails before it writes.
ALTER TABLE orders RENAME COLUMN state TO record;
