//! Each script in `fixtures/cpython/` prints and writes the same under `sq` as under CPython.

use std::fs;

use crate::support::*;

#[test]
fn small_scripts_behave_as_under_cpython() {
    let folder = format!("{ROOT}/fixtures/cpython");
    let scripts = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let scripts: Vec<_> = scripts.filter(|name| name.ends_with(".py")).collect();
    assert!(scripts.len() >= 5);
    let mut differences = Vec::new();
    for script in scripts {
        let [ours, theirs] = [Project::new(), Project::on_sqlite()];
        for project in [&ours, &theirs] {
            project.shell(&format!("cp -R '{folder}'/. .; ln -s README.md link; ln -s nowhere dangling")).ok();
        }
        let got = ours.sq(&format!("run {script} --allow-write"));
        let wanted = theirs.shell(&format!("python3 -B {script}"));
        let files = ours.shell(&format!("diff -r --no-dereference -x .git -x .superqode . {}", theirs.repo.display()));
        if got.out != wanted.out
            || got.code != wanted.code
            || !got.err.starts_with(&wanted.err)
            || files.code != Some(0)
        {
            differences.push(format!("{script}\nsq: {got:?}\nCPython: {wanted:?}\n{}", files.out));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
