//! No record has a credential, and hiding one changes nothing that a program computes or passes on.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use crate::support::{
    http::{Server, reply},
    *,
};

const SECRET: &str = "madeUp/7Lw2+Zr9Xc4";

fn with_secret(value: &str) -> Project {
    let mut project = Project::on_sqlite();
    project.set("K", value);
    project
}

fn bodies(server: &Server) -> Vec<String> {
    server.seen().into_iter().map(|request| request.body).collect()
}

#[test]
fn only_what_the_program_was_given_is_filled_in() {
    let row = "{{sq-secret:K}} {{sq-env:K}} {{sq-}} {{sq-kept:0123456789abcdef01234567}}";
    for engine in ENGINES {
        let project = with_secret(SECRET);
        let server = Server::start(|request| reply(200, &[], &request.body.clone().into()));
        project.write("row", row);
        let source = format!(
            "import sq\nechoed = sq.http('POST', '{0}', data=open('row').read()).json()\n\
             sq.http('POST', '{0}', data=echoed + sq.secret('K'))\nopen('copy', 'w').write(echoed)\nNone",
            server.url
        );
        project.value_of(&source, &format!("-A --allow-secret=K {engine}"));
        assert_eq!(bodies(&server), [row.to_owned(), format!("{row}{SECRET}")]);
        assert_eq!(project.read("copy"), row);
    }
}

#[test]
fn a_secret_that_comes_back_encoded_or_in_part_goes_on_as_it_came() {
    let key = "-----BEGIN KEY-----\nQm9keU9mVGhlS2V5MQ\nQm9keU9mVGhlS2V5Mg\n-----END KEY-----";
    let cases = [
        (SECRET, "printf 'robot:%s' \"$K\" | base64"),
        ("correct-horse\n", "printf %s $K"),
        ("[db]\npassword=k9x2m7q4z8w1v5t3r6y0", "printf %s ${K#*=}"),
        (key, "echo $K"),
        (key, "echo \"$K\" | sed -n 's/^Q/> Q/p'"),
    ];
    for ((secret, script), engine) in cases.into_iter().zip(ENGINES.into_iter().cycle()) {
        let project = with_secret(secret);
        let server = Server::start(|_| reply(200, &[], &json!(0)));
        let source = format!(
            "import sq\nsaid = sq.run(['sh', '-c', {script:?}], env={{'K': sq.secret('K')}}).stdout\n\
             sq.http('POST', '{}', data=said)\nsaid",
            server.url
        );
        assert_has(project.value_of(&source, &format!("-A --allow-secret=K {engine}")), "{{sq-secret:K");
        let said = project.program("sh").args(["-c", script]).output().unwrap().stdout;
        assert_eq!(bodies(&server), [String::from_utf8(said).unwrap()]);
        let records = project.records();
        for part in ["madeUp", "bWFkZVVw", "correct-horse", "k9x2m7", "Qm9keU9m"] {
            assert!(!records.contains(part), "{part} of {script}");
        }
    }
}

#[test]
fn a_script_may_put_a_placeholder_in_a_url_or_in_json_but_not_inside_base64() {
    let project = with_secret("made\"Up/7Lw2");
    let server = Server::start(|_| reply(200, &[], &json!(0)));
    let start = format!(
        "import base64, json, sq, urllib.parse as p, urllib.request as r\nurl, key = '{}', sq.secret('K')\n",
        server.url
    );
    project.write(
        "p.py",
        format!("{start}r.urlopen(url + '?' + p.urlencode({{'k': key}}), json.dumps([key]).encode())\nNone"),
    );
    project.json("run p.py -A --allow-secret=K");
    assert_eq!(
        json!([server.seen()[0].path, server.seen()[0].json()]),
        json!(["/?k=made%22Up%2F7Lw2", ["made\"Up/7Lw2"]])
    );
    project.write("q.py", format!("{start}r.urlopen(url, base64.b64encode(('ann:' + key).encode()))"));
    assert_has(&project.fails("run q.py -A --allow-secret=K", "invalid_config")["error"], "encoded the placeholder");
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn data_that_equals_a_secret_is_still_that_data() {
    for (secret, engine) in ["postgres", SECRET].into_iter().flat_map(|secret| ENGINES.map(|engine| (secret, engine))) {
        let project = with_secret(secret);
        project.write("settings", format!("{secret}\nredis\n"));
        let source = "import sq\nfrom pathlib import Path\ntext = Path('settings').read_text()\n\
                      Path('copy').write_text(text.replace('redis', 'valkey'))\nlen(text.split()[0])";
        assert_eq!(project.value_of(source, &format!("-A --allow-secret=K {engine}")), secret.len());
        assert_eq!(project.read("copy"), format!("{secret}\nvalkey\n"));
        assert!(!project.records().contains(SECRET));
    }
    let listing = "import sq\nsq.run(['echo', 'postgres'], env={'P': sq.secret('K')}).stdout";
    assert_eq!(with_secret("postgres").value_of(listing, "-A --allow-secret=K"), "postgres\n");
}

#[test]
fn a_refused_write_raises_and_leaves_the_file_as_it_was() {
    let source = "import sq\ntry:\n    with open(input, 'w') as file:\n        file.write('host=db')\n        sq.run(['true'])\n        \
                  file.write(sq.secret('K'))\nexcept PermissionError:\n    print('refused')";
    for engine in ENGINES {
        let project = with_secret(SECRET);
        project.write("p.py", source);
        for file in ["README.md", "new"] {
            let ran = project.sq(&format!("run p.py -A --allow-secret=K {engine} --input '\"{file}\"'"));
            assert_eq!(ran.ok().out, "refused\n");
        }
        assert_eq!(project.read("README.md"), "# demo\nhello\n");
        assert!(!project.repo.join("new").exists());
    }
}

/// Hands out a token at `/login`, and takes rows with any that is not `expired`.
fn service(expired: Arc<AtomicUsize>) -> Server {
    let logins = AtomicUsize::new(0);
    Server::start(move |request| {
        if request.path == "/login" {
            let number = logins.fetch_add(1, SeqCst) + 1;
            let tokens = json!({ "access_token": format!("madeUpAccess{number}"), "refresh_token": "madeUpRefresh1" });
            return reply(200, &[("Set-Cookie", "sid=madeUpCookie1; HttpOnly")], &tokens);
        }
        let number =
            request.header("authorization").strip_prefix("Bearer madeUpAccess").and_then(|rest| rest.parse().ok());
        reply(if number > Some(expired.load(SeqCst)) { 200 } else { 401 }, &[], &json!({}))
    })
}

/// Each logs in, sends two rows, waits, and sends two more.
fn backfills(url: &str) -> [(String, &'static str); 3] {
    let with_sq =
        "def post(path, row, headers):\n    return sq.http('POST', url + path, json=row, headers=headers).json()";
    let with_urllib = "import json, urllib.request as r\ndef post(path, row, headers):\n    \
                       return json.load(r.urlopen(r.Request(url + path, json.dumps(row).encode(), headers)))";
    let program = |post: &str| {
        format!(
            "import sq\nurl = '{url}'\n{post}\ntoken = post('/login', 'me', {{}})['access_token']\nprint(token)\nfor row in range(4):\n    \
             if row == 2:\n        sq.wait_for('go')\n    post('/rows', row, {{'Authorization': 'Bearer ' + token}})\n"
        )
    };
    [(program(with_sq), ENGINES[0]), (program(with_sq), ENGINES[1]), (program(with_urllib), "")]
}

#[test]
fn a_run_logs_in_again_when_its_token_has_expired_or_is_lost_and_repeats_nothing() {
    for (way, mishap) in (0..3).flat_map(|way| ["none", "expired", "lost"].map(|mishap| (way, mishap))) {
        let expired = Arc::new(AtomicUsize::new(0));
        let server = service(expired.clone());
        let (source, engine) = backfills(&server.url)[way].clone();
        let project = Project::on_sqlite();
        project.write("p.py", source);
        let line = format!("run p.py -A {engine} --no-wait");
        assert_eq!(project.sq(&line).out, "madeUpAccess1\n");
        project.json("work signal last go");
        match mishap {
            "expired" => expired.store(1, SeqCst),
            "lost" => {
                project.shell("rm -r ../.local/state/sq/keyring").ok();
                assert_has(&project.fails(&line, "invalid_config")["hint"], "--replay-safe");
            }
            _ => {}
        }
        project.json(&format!("{line} --replay-safe 'POST 127.0.0.1/login'"));
        let wanted: &[&str] = match mishap {
            "none" => &["\"me\"", "0", "1", "2", "3"],
            "expired" => &["\"me\"", "0", "1", "2", "\"me\"", "2", "3"],
            _ => &["\"me\"", "0", "1", "\"me\"", "2", "3"],
        };
        assert_eq!(bodies(&server), wanted, "{way} {mishap}");
        assert!(!project.records().contains("madeUp"), "{way} {mishap}");
    }
}

#[test]
fn a_programs_own_credentials_and_what_it_declares_secret_are_in_no_record() {
    let source = "import sq\nlease = sq.http('POST', input['url'], secret=['lease'], headers={'X-Api-Key': 'made' + 'UpKey1'}).json()\n\
                  pin = sq.run(['sh', '-c', 'printf made%sPin1 Up'], secret=True).stdout\n\
                  sq.http('GET', input['url'] + '/f?sig=made' + 'UpSignature1', params={'pin': pin})\n[lease, pin]";
    for engine in ENGINES {
        let project = Project::on_sqlite();
        let server = Server::start(|_| reply(200, &[], &json!({ "lease": "madeUpLease1" })));
        let flags = format!("-A {engine} --arg url={}", server.url.replace("://", "://ann:madeUpWord1@"));
        assert_eq!(project.value_of(source, &flags), json!([{ "lease": "madeUpLease1" }, "madeUpPin1"]));
        let seen = server.seen();
        assert_eq!(
            [seen[0].header("x-api-key"), seen[0].header("authorization")],
            ["madeUpKey1", "Basic YW5uOm1hZGVVcFdvcmQx"]
        );
        assert_eq!(seen[1].path, "/f?sig=madeUpSignature1&pin=madeUpPin1");
        project.json(&format!("schedule add nightly p.py --every 1h {flags}"));
        assert!(!project.records().contains("madeUp"), "{engine}");
    }
}

#[test]
fn a_token_from_before_the_snapshot_is_still_hidden() {
    let server = Server::start(|_| reply(200, &[], &json!({ "access_token": "madeUpAccess1" })));
    // The token is only in the file by then, so the loop earns a snapshot.
    let source = format!(
        "import sq\nfrom pathlib import Path\ndef log_in():\n    \
         Path('../saved').write_text(sq.http('POST', '{}/login', json={{}}).json()['access_token'])\n\
         log_in()\ntool_call('ls')\nfor _ in range(20_000_000):\n    pass\nwait_for('go')\n\
         print(Path('../saved').read_text())",
        server.url
    );
    let project = Project::on_sqlite();
    project.write("p.py", source);
    let line = "run p.py -A --engine monty --no-wait";
    project.fails(line, "waiting");
    assert!(!project.events(&project.latest_id(), "program.pending").is_empty());
    project.json("work signal last go");
    assert_eq!(project.sq(line).out, "madeUpAccess1\n");
    assert!(!project.records().contains("madeUp"));
}
