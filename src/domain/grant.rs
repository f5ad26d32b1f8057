//! What a program may do beyond reading its repository.

use std::{collections::BTreeSet, fmt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{named_enum, text};

named_enum! {
    GrantKind { Run = "run", Net = "net", Write = "write", Read = "read", Env = "env", Secret = "secret", Model = "model", Mcp = "mcp" }
}

/// Written `KIND` or `KIND=SCOPE`, as after `--allow-`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Grant {
    pub kind: GrantKind,
    /// `None` is all that this kind grants by default.
    pub scope: Option<String>,
}

impl Grant {
    pub fn of(kind: GrantKind, scope: impl Into<String>) -> Self {
        Self { kind, scope: Some(scope.into()) }
    }

    pub fn whole(kind: GrantKind) -> Self {
        Self { kind, scope: None }
    }

    /// The flag that gives it.
    pub fn flag(&self) -> String {
        match &self.scope {
            Some(scope) => format!("--allow-{}={}", self.kind, plain_or_quoted(scope)),
            None => format!("--allow-{}", self.kind),
        }
    }

    /// Whether this grants all that `other` does. Paths are compared as they are spelled.
    pub fn covers(&self, other: &Self) -> bool {
        if self.kind != other.kind {
            return false;
        }
        let narrows = |wide: &str, narrow: &str, separator| {
            narrow.strip_prefix(wide).is_some_and(|rest| rest.starts_with(separator))
        };
        let leaves = |path: &str| Path::new(path).iter().any(|part| part == ".." || part == ".git");
        match (self.scope.as_deref(), other.scope.as_deref(), self.kind) {
            (None, Some(path), GrantKind::Write) => Path::new(path).is_relative() && !leaves(path),
            (None, _, _) => true,
            (Some(_), None, _) => false,
            (Some(wide), Some(narrow), _) if wide == narrow => true,
            (Some(wide), Some(narrow), GrantKind::Write | GrantKind::Read) => {
                Path::new(narrow).starts_with(wide) && !leaves(narrow)
            }
            (Some(wide), Some(narrow), GrantKind::Net) => narrows(wide, narrow, ':'),
            (Some(wide), Some(narrow), GrantKind::Secret) => {
                narrows(wide, narrow, if wide.contains('@') { ':' } else { '@' })
            }
            (Some(wide), Some(narrow), GrantKind::Mcp) => narrows(wide, narrow, '/'),
            _ => false,
        }
    }
}

fn plain_or_quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "@:/._-".contains(letter));
    if is_plain { word.to_owned() } else { text::shell_word(word).into_owned() }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (kind, scope) = typed.split_once('=').map_or((typed, None), |(kind, scope)| (kind, Some(scope.trim())));
        let kind: GrantKind = kind.trim().parse()?;
        let scope = match (kind, scope) {
            (GrantKind::Secret, None) => return Err(format!("`{kind}` needs a variable's name")),
            (GrantKind::Model, Some(_)) => return Err("`model` takes no value".into()),
            (_, Some("")) => return Err(format!("`{kind}=` has an empty value")),
            (GrantKind::Net, Some(host)) if host.contains('/') => {
                return Err(format!("`{host}` is not a host; write HOST or HOST:PORT, without a scheme or a path"));
            }
            (GrantKind::Net, host) => host.map(str::to_lowercase),
            (_, scope) => scope.map(str::to_owned),
        };
        Ok(Self { kind, scope })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.scope.iter().try_for_each(|scope| write!(f, "={scope}"))
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Grants(pub BTreeSet<Grant>);

impl Grants {
    pub fn add(&mut self, more: &Self) {
        self.0.extend(more.0.iter().cloned());
    }

    pub fn cover(&self, wanted: &Grant) -> bool {
        self.0.iter().any(|grant| grant.covers(wanted))
    }

    pub fn has_whole(&self, kind: GrantKind) -> bool {
        self.0.contains(&Grant::whole(kind))
    }

    /// Whether it may do all that a command could, as with `-A`.
    pub fn are_unbounded(&self) -> bool {
        [GrantKind::Run, GrantKind::Net, GrantKind::Read, GrantKind::Write].into_iter().all(|kind| self.has_whole(kind))
    }

    pub fn scopes(&self, kind: GrantKind) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |grant| grant.kind == kind).filter_map(|grant| grant.scope.as_deref())
    }

    /// The variables that are granted as secrets, for any host.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.scopes(GrantKind::Secret).map(|scope| scope.split_once('@').map_or(scope, |(name, _)| name))
    }
}
