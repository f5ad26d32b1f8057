//! Postgres as others run it. These need what `scripts/with-postgres` provides.

use crate::support::*;

fn given(name: &str) -> String {
    std::env::var(format!("SQ_TEST_POSTGRES{name}")).expect("scripts/with-postgres sets it")
}

fn database(project: &Project) -> String {
    project.env.iter().find(|(name, _)| name == "SQ_STORE").unwrap().1.rsplit('/').next().unwrap().into()
}

fn connect(url: &str) -> postgres::Client {
    postgres::Client::connect(url, postgres::NoTls).unwrap()
}

fn port() -> String {
    given("").rsplit(':').next().unwrap().into()
}

#[test]
#[ignore = "needs Postgres and PgBouncer"]
fn workers_share_a_pool_in_transaction_mode_and_leave_nothing_in_it() {
    let mut project = Project::new().with_ledger(json!({}));
    let pooled = format!("{}/{}", given("_POOL"), database(&project));
    project.set("SQ_STORE", &pooled);
    project.write("p.py", format!("{APPEND}append(str(input))"));
    let runs: Vec<_> =
        (0..8).map(|number| project.start(&format!("run p.py --harness ledger --input {number}"))).collect();
    runs.into_iter().for_each(|run| drop(run.finish().ok()));
    assert!(project.crashes_at("after-commit:4", "run p.py --harness ledger --input 8"));
    project.json("run p.py --harness ledger --input 8");
    assert_eq!(project.effects().len(), 9);
    project.json("work verify");

    // With both of the pool's sessions held, neither can be missed.
    let mut holders = [connect(&pooled), connect(&pooled)];
    for holder in &mut holders {
        let leftovers = "BEGIN; SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding') \
                         UNION ALL SELECT name FROM pg_prepared_statements";
        let messages = holder.simple_query(leftovers).unwrap();
        assert!(
            !messages.iter().any(|message| matches!(message, postgres::SimpleQueryMessage::Row(_))),
            "{messages:?}"
        );
    }
}

#[test]
#[ignore = "needs Postgres"]
fn urls_and_variables_are_read_as_psql_reads_them() {
    let mut project = Project::new();
    let id = project.create("");
    let [name, port, socket] = [database(&project), port(), given("_SOCKET")];
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    for url in [
        format!("postgresql://sq@127.0.0.1:{closed},127.0.0.1:{port}/{name}?target_session_attrs=read-write"),
        format!("postgres://sq@/{name}?host={socket}&port={port}&sslmode=require"),
        format!("postgres://sq@{}:{port}/{name}", socket.replace('/', "%2F")),
    ] {
        project.json(&format!("work --store '{url}' status {id}"));
    }
    let refusal = project.fails(&format!("work --store {}/{name}?sslcrl=x list", given("")), "invalid_input");
    assert_has(&refusal["error"], "option `sslcrl`");

    for (variable, value) in [
        ("PGHOST", "localhost"),
        ("PGPORT", &port),
        ("PGUSER", "sq"),
        ("PGDATABASE", &name),
        ("PGSSLMODE", "verify-full"),
        ("SQ_STORE", "postgres://"),
    ] {
        project.set(variable, value);
    }
    assert_has(&project.fails("work list", "store_unavailable")["hint"], "sslrootcert");
    project.set("PGSSLROOTCERT", &given("_CA"));
    project.json(&format!("work status {id}"));
}

#[test]
#[ignore = "needs Postgres"]
fn a_client_certificate_logs_in() {
    let project = Project::new();
    let name = database(&project);
    connect(&format!("{}/{name}", given("")))
        .batch_execute(&format!("CREATE ROLE localhost LOGIN; ALTER DATABASE {name} OWNER TO localhost"))
        .unwrap();
    let url = format!("postgres://localhost@localhost:{}/{name}?sslrootcert={}", port(), given("_CA"));
    project.fails(&format!("work --store '{url}' list"), "store_unavailable");
    project.json(&format!("work --store '{url}&sslcert={}&sslkey={}/key.pem' list", given("_CA"), given("_SOCKET")));
}

#[test]
#[ignore = "needs Postgres"]
fn a_database_that_is_not_utf8_is_refused() {
    let project = Project::new();
    let name = format!("{}_latin", database(&project));
    connect(&format!("{}/postgres", given("")))
        .batch_execute(&format!("CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"))
        .unwrap();
    assert_has(&project.fails(&format!("work --store {}/{name} list", given("")), "store_refused")["error"], "LATIN1");
}

#[test]
#[ignore = "needs Postgres and PgBouncer"]
fn a_schema_of_our_own_shares_a_database_and_other_readers_are_named() {
    let project = Project::new();
    let name = database(&project);
    let direct = format!("{}/{name}", given(""));
    let mut db = connect(&direct);
    db.batch_execute("CREATE TABLE orders (theirs INT); CREATE SCHEMA ours").unwrap();
    assert_has(&project.fails("work list", "store_refused")["hint"], "search_path");
    project.json(&format!("work --store '{direct}?options=-csearch_path%3Dours' create goal"));

    db.batch_execute(&format!("ALTER ROLE sq IN DATABASE {name} SET search_path = ours")).unwrap();
    let pooled = format!("work --store {}/{name} list", given("_POOL"));
    let listed = project.sq(&pooled).ok();
    assert_has(listed.out, "goal");
    assert_eq!(listed.err, "");
    db.batch_execute("GRANT SELECT ON ALL TABLES IN SCHEMA ours TO PUBLIC").unwrap();
    assert_has(project.sq(&pooled).ok().err, "can be read by PUBLIC");
}

#[test]
#[ignore = "needs Postgres"]
fn a_password_comes_from_the_password_file_if_that_is_private() {
    let project = Project::new();
    let name = database(&project);
    connect(&format!("{}/{name}", given("")))
        .batch_execute(&format!("CREATE ROLE guarded LOGIN PASSWORD 'a:é'; ALTER DATABASE {name} OWNER TO guarded"))
        .unwrap();
    let list = format!("work --store postgres://guarded@127.0.0.1:{}/{name} list", port());
    assert_has(&project.fails(&list, "store_unavailable")["hint"], "PGPASSWORD");
    project.write("../.pgpass", "\u{feff}127.0.0.1:*:other:guarded:wrong\r\n\r\n127.0.0.1:*:*:guarded:a\\:é\r\n");
    project.shell("chmod 644 ../.pgpass").ok();
    assert_has(project.sq(&list).err, "chmod 600");
    project.shell("chmod 600 ../.pgpass").ok();
    project.json(&list);
    project.write("../.pgpass", b"# caf\xe9\n");
    assert_has(project.sq("work list").ok().err, "UTF-8");
}
