//! These need `SQ_TEST_POSTGRES`; `scripts/with-postgres` provides it.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::support::*;

fn store_url(project: &Project) -> url::Url {
    project.env.iter().find(|(name, _)| name == "SQ_STORE").expect("SQ_TEST_POSTGRES is set").1.parse().unwrap()
}

#[test]
fn a_password_is_never_shown() {
    let project = Project::on_sqlite();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    for url in [
        format!("postgres://me:s3cr3t@127.0.0.1:{port}/db"),
        format!("postgres://me@127.0.0.1:{port}/db?password=s3cr3t"),
        "postgres://me:s3cr3t/x@[/db".into(),
    ] {
        let ran = project.sq(&format!("work --store {url} list --json"));
        assert!(ran.code == Some(1) && !format!("{ran:?}").contains("s3cr3t"), "{ran:?}");
    }
}

#[test]
#[ignore = "needs Postgres"]
fn a_commit_whose_acknowledgement_is_lost_counts_once() {
    let mut project = Project::new().with_ledger(json!({}));
    project.json("work list");
    let (mut url, listener, commits) =
        (store_url(&project), TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (server_port, counted) = (url.port().unwrap(), commits.clone());
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    // Every other commit reaches the server, whose answer is then dropped along with the connection.
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
            let (mut from_client, mut to_server, counted) =
                (client.try_clone().unwrap(), server.try_clone().unwrap(), counted.clone());
            std::thread::spawn(move || std::io::copy(&mut from_client, &mut to_server));
            std::thread::spawn(move || {
                let mut chunk = [0; 65_536];
                while let Ok(read @ 1..) = (&server).read(&mut chunk) {
                    let is_commit = chunk[..read].windows(7).any(|bytes| bytes == b"COMMIT\0");
                    if (is_commit && counted.fetch_add(1, Ordering::SeqCst) % 2 == 0)
                        || (&client).write_all(&chunk[..read]).is_err()
                    {
                        break;
                    }
                }
                [&client, &server].map(|stream| stream.shutdown(Shutdown::Both))
            });
        }
    });
    project.set("SQ_STORE", url.as_str());
    let result = project.value_of(&format!("{APPEND}[append(line)['output'] for line in 'abc']"), "--harness ledger");
    assert_eq!(
        json!([result, project.effects()]),
        json!([["recorded a", "recorded b", "recorded c"], ["a", "b", "c"]])
    );
    assert!(commits.load(Ordering::SeqCst) >= 8 && items(&project.json("work list")).len() == 1);
    project.json("work verify");
}

#[test]
#[ignore = "needs Postgres, and restarts it"]
fn every_order_finishes_once_across_a_restart() {
    let project = Project::new().with_ledger(json!({}));
    project.write("p.py", format!("{APPEND}import time\ntime.sleep(0.1)\nappend(str(input))"));
    (0..20).for_each(|number| drop(project.create(&format!("--code p.py --harness ledger --input {number} --queue"))));
    let worker = project.start("work worker --once --concurrency 2");
    until(|| project.effects().len() >= 3);
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &std::env::var("SQ_TEST_POSTGRES_RESTART").unwrap()])
            .status()
            .unwrap()
            .success()
    );
    worker.finish().ok();
    assert_eq!((items(&project.json("work list --status reviewing")).len(), project.effects().len()), (20, 20));
    project.json("work verify");
}

#[test]
#[ignore = "needs Postgres"]
fn tls_is_verified() {
    let project = Project::new();
    let url = store_url(&project).to_string().replace("127.0.0.1", "localhost");
    project.fails(&format!("work --store {url}?sslmode=require list"), "store_unavailable");
    project.json(&format!(
        "work --store '{url}?sslmode=verify-full&sslrootcert={}' list",
        std::env::var("SQ_TEST_POSTGRES_CA").unwrap()
    ));
}

fn connect(project: &Project) -> postgres::Client {
    postgres::Client::connect(store_url(project).as_str(), postgres::NoTls).unwrap()
}

#[test]
#[ignore = "needs Postgres"]
fn a_refused_write_fails_its_commit_and_sends_no_call() {
    let project = Project::new().with_ledger(json!({}));
    project.json("work list");
    let mut db = connect(&project);
    db.batch_execute("ALTER TABLE events ADD CONSTRAINT no_intents CHECK (kind <> 'invocation.intent')").unwrap();
    project.write("p.py", format!("{APPEND}append('a')"));
    assert_has(text(&project.fails("run p.py --harness ledger", "store_unavailable")["error"]), "no_intents");
    assert!(project.effects().is_empty() && db.query("SELECT 1 FROM calls", &[]).unwrap().is_empty());
    db.batch_execute("ALTER TABLE events DROP CONSTRAINT no_intents").unwrap();
    project.json("run p.py --harness ledger");
    assert_eq!(project.effects(), ["a"]);
}

#[test]
#[ignore = "needs Postgres"]
fn the_clock_is_read_after_a_wait_for_the_lock() {
    let project = Project::new();
    let id = project.create("");
    let (mut holder, mut watcher) = (connect(&project), connect(&project));
    holder.batch_execute("BEGIN; SELECT 1 FROM orders FOR UPDATE").unwrap();
    let queueing = project.start(&format!("work queue {id}"));
    until(|| !watcher.query("SELECT 1 FROM pg_locks WHERE NOT granted", &[]).unwrap().is_empty());
    let released: f64 = holder.query_one("SELECT date_part('epoch', clock_timestamp())", &[]).unwrap().get(0);
    holder.batch_execute("COMMIT").unwrap();
    queueing.finish().ok();
    assert!(project.events(&id, "work.queued")[0]["created_at"].as_f64().unwrap() >= released);
}

#[test]
#[ignore = "needs Postgres"]
fn a_commit_that_outlasts_the_lease_keeps_it() {
    let project = Project::new();
    project.json("work list");
    let mut db = connect(&project);
    db.batch_execute(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NEW; END';
         CREATE TRIGGER dawdle BEFORE INSERT ON children FOR EACH ROW EXECUTE FUNCTION dawdle()",
    )
    .unwrap();
    project.write("c.py", "input * 2");
    project.write("p.py", "import sq\nsq.child('c.py', 21)");
    let parent = project.start("run p.py --lease 2");
    let looks_lost =
        "SELECT 1 FROM tasks WHERE (state::json ->> 'lease_expires_at')::float < date_part('epoch', now())";
    until(|| !db.query(looks_lost, &[]).unwrap().is_empty());
    project.json("work recover");
    assert_has(parent.finish().ok().out, "42");
}

#[test]
#[ignore = "needs Postgres"]
fn plans_made_for_an_empty_journal_do_not_scan_it_as_it_grows() {
    let project = Project::new();
    project.json("work list");
    let mut db = connect(&project);
    db.batch_execute("ANALYZE").unwrap();
    project.value_of("for _ in range(200):\n    tool_call('read', {'path': 'README.md'})", "");
    let mut counted = |what: &str| -> i64 {
        db.query_one(&format!("SELECT {what} FROM pg_stat_user_tables WHERE relname = 'calls'"), &[]).unwrap().get(0)
    };
    until(|| counted("n_tup_ins") == 200);
    let rows_read = counted("seq_tup_read + idx_tup_fetch");
    assert!(rows_read < 2_000, "{rows_read} rows were read");
}
