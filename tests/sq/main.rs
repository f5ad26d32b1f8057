//! The real binary, against real stores and servers. With `SQ_TEST_POSTGRES` set to a server's URL, each test that
//! can gets a database there in place of SQLite.

mod agents;
mod check;
mod cpython;
mod delivery;
mod drift;
mod effects;
mod evaluation;
mod examples;
mod files;
mod fork;
mod harness_files;
mod interleaving;
mod jobs;
mod library;
mod lifecycle;
mod limits;
mod logs;
mod model_client;
mod model_loop;
mod oauth;
mod overlap;
mod policy;
mod postgres_faults;
mod promises;
mod recovery;
mod released_store;
mod repeats;
mod sandbox;
mod serve;
mod shell;
mod stranded;
mod support;
mod tools;
mod waits;
mod workers;
