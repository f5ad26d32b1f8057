//! The password file of `psql`, `~/.pgpass`: lines of `host:port:database:user:password`.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::postgres_url::Settings;
use crate::os::{self, files};

/// Gives settings without a password that of the first line which matches their first host.
pub fn fill_in(settings: &mut Settings) {
    let usual = || std::env::home_dir().map(|home| home.join(".pgpass"));
    let file = settings.remove("passfile").map(PathBuf::from).or_else(usual);
    if settings.contains_key("password") {
        return;
    }
    let Some(file) = file else { return };
    let Some(content) = read_if_private(&file) else { return };
    let first_of = |key: &str| settings.get(key)?.split(',').next().filter(|first| !first.is_empty());
    let host = first_of("host").or(first_of("hostaddr")).unwrap_or("localhost");
    let user = settings.get("user").cloned().or_else(|| os::env("USER")).unwrap_or_default();
    let database = settings.get("dbname").unwrap_or(&user);
    let wanted = [host, first_of("port").unwrap_or("5432"), database, &user];
    if let Some(password) = content.lines().find_map(|line| password_for(wanted, line)) {
        settings.insert("password".into(), password);
    }
}

/// The server may want no password, so a file that cannot be used stops nothing.
fn read_if_private(file: &Path) -> Option<String> {
    if file.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is not read, since others have access to it. Run chmod 600 on it", file.display());
        return None;
    }
    files::read_source(file).inspect_err(|error| tracing::warn!("no password is taken from {error}")).ok()
}

fn password_for(wanted: [&str; 4], line: &str) -> Option<String> {
    let mut fields = fields(line).into_iter();
    let matches = wanted.iter().all(|wanted| fields.next().is_some_and(|field| field == "*" || field == *wanted));
    if matches { fields.next() } else { None }
}

/// A backslash takes the meaning from a colon, or from another backslash.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
