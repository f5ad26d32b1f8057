//! Stores.

use crate::domain::{StoreRemedy, text::shell_word};

pub fn words(remedy: &StoreRemedy, keeps_record: bool) -> String {
    let safe = super::reassurance(keeps_record);
    match remedy {
        StoreRemedy::StoreWentAway => "Nothing more was sent. Put the store back as it was. If that cannot be done, find out what has happened before you start over with --fresh.".into(),
        StoreRemedy::UseStore(store) => format!("Go on there with --store {}, or add --fresh to start over and repeat its effects.", shell_word(store)),
        StoreRemedy::CheckStoreReachable => format!("{safe}Check that the store is reachable, then run the same command."),
        StoreRemedy::VerifyStore => "See how far it goes: sq work verify".into(),
        StoreRemedy::NameStore => "Pass --store FILE or --store postgres://USER@HOST/DATABASE.".into(),
        StoreRemedy::CheckDatabaseServer => "Check the URL, and that the server is up and has room; then run the same command.".into(),
        StoreRemedy::NameAuthority => "If the server's certificate is from a private authority, name that authority's file with sslrootcert=FILE in the URL, or with PGSSLROOTCERT.".into(),
        StoreRemedy::CreateUtf8Database => "It was left untouched. Make another: CREATE DATABASE sq ENCODING 'UTF8' TEMPLATE template0".into(),
        StoreRemedy::CorrectDatabaseUrl => "Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded.".into(),
        StoreRemedy::NameEmptyStore => "It was left untouched. Name a new file or an empty database with --store. In a shared database, give sq a schema of its own: ALTER ROLE … SET search_path = sq.".into(),
        StoreRemedy::Upgrade => "It was left untouched. Upgrade sq to open it.".into(),
        StoreRemedy::NameAnotherStore => "It was left untouched. Name another with --store.".into(),
        StoreRemedy::RestoreStore => "Restore it from a backup, or name another with --store.".into(),
        StoreRemedy::FreeStore => "Another process keeps it locked. End that process, then run the same command.".into(),
        StoreRemedy::CheckDisk => "Check that the disk has room and is writable, then run the same command.".into(),
        StoreRemedy::StopOlderWorkers => "Nothing was changed. Let that task end, or stop its worker and wait for its lease to run out; then run the same command.".into(),
    }
}
