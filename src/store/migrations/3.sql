-- A worker of format 2 that still has the store open reads this column first in every transaction. Under a new name,
-- each of them fails before it writes.
ALTER TABLE orders RENAME COLUMN record TO facts;

-- The effects of jobs' runs, written with their intents. `ending` is 0 while the run is unfinished.
CREATE TABLE effects (
    order_id TEXT NOT NULL,
    place TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    ending BIGINT NOT NULL,
    PRIMARY KEY (order_id, place)
) {clustered};
CREATE INDEX effects_made ON effects (fingerprint, ending, order_id);

-- What a person is to be told. `due_at` is when to try next, and null once it has been delivered.
CREATE TABLE notices (id TEXT PRIMARY KEY, order_id TEXT NOT NULL, due_at DOUBLE PRECISION, state TEXT NOT NULL);
CREATE INDEX notices_due ON notices (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX notices_order ON notices (order_id);

-- When `due_at` was worked out. If that lies in the future, the clock has been set back since.
ALTER TABLE schedules ADD COLUMN planned_at DOUBLE PRECISION NOT NULL DEFAULT 0;

-- What orders are listed and searched by, so that one index answers without reading their rows.
ALTER TABLE orders ADD COLUMN source TEXT NOT NULL DEFAULT '';
ALTER TABLE orders ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE orders ADD COLUMN is_exported BIGINT NOT NULL DEFAULT 0;
DROP INDEX orders_created;
CREATE INDEX orders_listed ON orders (created_at, id, status, is_exported, source, label);

ALTER TABLE orders ADD COLUMN in_need BIGINT NOT NULL DEFAULT 0;
CREATE INDEX orders_in_need ON orders (status, created_at) WHERE in_need = 1;
-- `cost` is in millionths of a dollar.
ALTER TABLE orders ADD COLUMN tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE orders ADD COLUMN cost BIGINT NOT NULL DEFAULT 0;
CREATE INDEX orders_spent ON orders (tokens, cost) WHERE tokens + cost > 0;

-- What a task waits for, while it does.
ALTER TABLE tasks ADD COLUMN awaits TEXT;
CREATE INDEX tasks_waiting ON tasks (awaits, order_id) WHERE awaits IS NOT NULL;

-- Who may use `sq serve`. A pass is a browser's session, or a link that starts one. Both hold only SHA-256 digests.
CREATE TABLE tokens (digest TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, state TEXT NOT NULL);
CREATE TABLE passes (digest TEXT PRIMARY KEY, kind TEXT NOT NULL, token TEXT NOT NULL, expires_at DOUBLE PRECISION NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, state TEXT NOT NULL);

CREATE TABLE webhooks (name TEXT PRIMARY KEY, state TEXT NOT NULL);
-- It outlasts the order, since a sender may come again after `gc`.
CREATE TABLE deliveries (
    webhook TEXT NOT NULL,
    id TEXT NOT NULL,
    order_id TEXT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (webhook, id)
) {clustered};

-- See `Order::turn`. The default is that of priority 0.
ALTER TABLE orders ADD COLUMN turn BIGINT NOT NULL DEFAULT 4294967296000;
DROP INDEX orders_ready;
CREATE INDEX orders_ready ON orders (turn, ready_at, id) WHERE ready_at IS NOT NULL;

-- A row for each call that has a child. `order_id` is the parent's latest try, and `child_id` the child's. `position` is
-- the call's while the parent waits for it, and otherwise 0.
CREATE TABLE children (
    order_id TEXT NOT NULL,
    call_key TEXT NOT NULL,
    task_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    job TEXT NOT NULL,
    child_id TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (order_id, call_key)
);
CREATE INDEX children_job ON children (job);
CREATE INDEX children_by_state ON children (order_id, state, child_id);
CREATE INDEX children_unheard ON children (order_id, task_id, position) WHERE position > 0 AND state <> 'under_way';

CREATE TABLE rates (target TEXT PRIMARY KEY, state TEXT NOT NULL);
