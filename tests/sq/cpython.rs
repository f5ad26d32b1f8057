//! Both engines beside plain Python: they print and write the same as it does.

use std::fs;

use crate::support::*;

fn compare_scripts(folder: &str, engine: &str) {
    let folder = format!("{ROOT}/fixtures/{folder}");
    let scripts = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let scripts: Vec<_> = scripts.filter(|name| name.ends_with(".py")).collect();
    assert!(scripts.len() >= 3);
    let mut differences = Vec::new();
    for script in scripts {
        let [ours, theirs] = [Project::new(), Project::on_sqlite()];
        for project in [&ours, &theirs] {
            project.shell(&format!("cp -R '{folder}'/. .; ln -s README.md link; ln -s nowhere dangling")).ok();
        }
        let got = ours.sq(&format!("run {script} --allow-write --allow-env=HOME --engine {engine}"));
        let wanted = theirs.shell(&format!("python3 -B {script}"));
        let files = ours.shell(&format!(
            "diff -r --no-dereference -x .git -x .superqode -x __pycache__ . {}",
            theirs.repo.display()
        ));
        if got.out != wanted.out
            || got.code != wanted.code
            || !got.err.starts_with(&wanted.err)
            || files.code != Some(0)
        {
            differences.push(format!("{script}\nsq: {got:?}\nPython: {wanted:?}\n{}", files.out));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn small_scripts_behave_as_under_python_on_either_engine() {
    compare_scripts("cpython", "monty");
    compare_scripts("cpython", "cpython");
}

#[test]
fn all_that_keeps_a_program_on_monty_behaves_as_under_python() {
    compare_scripts("monty", "monty");
}

#[test]
fn random_expressions_have_the_same_values_on_monty() {
    let project = Project::new();
    for seed in 1..=2 {
        project.shell(&format!("python3 '{ROOT}/fixtures/random_program.py' {seed} 1500 > p.py")).ok();
        let got = project.sq("run p.py --engine monty --limit text=10000000").ok().out;
        let wanted = project.shell("python3 -W ignore p.py").ok().out;
        assert_eq!(got.lines().zip(wanted.lines()).find(|(got, wanted)| got != wanted), None);
        assert_eq!(got.lines().count(), 1500);
    }
}
