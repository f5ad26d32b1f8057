//! Keeps `completions/` and `man/` equal to what the arguments define.

use std::{collections::BTreeMap, fs, path::Path};

use clap_complete::Shell;

fn contents(dir: &Path) -> BTreeMap<std::ffi::OsString, Vec<u8>> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap()))
        .collect()
}

fn keep_current(name: &str, generate: impl Fn(&Path)) {
    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    let fresh = tempfile::tempdir().unwrap();
    if crate::os::env("SQ_REGENERATE").is_some() {
        let _ = fs::remove_dir_all(&committed);
        fs::create_dir(&committed).unwrap();
        generate(&committed);
    }
    generate(fresh.path());
    assert!(
        contents(&committed) == contents(fresh.path()),
        "{name}/ is stale; run: SQ_REGENERATE=1 scripts/cargo test --lib generated"
    );
}

#[test]
fn completions_are_current() {
    keep_current("completions", |dir| {
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut super::help::whole(), "sq", dir).unwrap();
        }
    });
}

#[test]
fn man_pages_are_current() {
    super::help::whole().debug_assert();
    keep_current("man", |dir| clap_mangen::generate_to(super::help::whole(), dir).unwrap());
}
