//! A person's word that some requests or commands of a script may be made again.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ReplayRule {
    /// In each part, `*` stands for any text. A rule with no path covers them all.
    Request { method: String, host: String, path: Option<String> },
    /// A command's first words.
    Command(Vec<String>),
}

fn fits(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|tail| (0..=tail.len()).filter_map(|skipped| tail.get(skipped..)).any(|end| fits(rest, end))),
    }
}

impl ReplayRule {
    pub fn covers_request(&self, asked: &str, url: &url::Url) -> bool {
        let Self::Request { method, host, path } = self else { return false };
        let name = url.host_str().unwrap_or("");
        let with_port = format!("{name}:{}", url.port_or_known_default().unwrap_or(80));
        fits(method, asked)
            && (fits(host, name) || fits(host, &with_port))
            && path.as_ref().is_none_or(|path| fits(path, url.path()))
    }

    /// A program is known by its name wherever it lies, and a shell's line by its words if it is one plain command.
    pub fn covers_command(&self, argv: &[String]) -> bool {
        let Self::Command(words) = self else { return false };
        if let [shell, flag, line] = argv
            && shell == "/bin/sh"
            && flag == "-c"
            && !line.contains(['|', '&', ';', '<', '>', '$', '`', '(', '\n'])
            && let Some(inner) = shlex::split(line)
        {
            return self.covers_command(&inner);
        }
        let is_program = |program: &String| *program == words[0] || program.ends_with(&format!("/{}", words[0]));
        argv.first().is_some_and(is_program) && argv[1..].starts_with(&words[1..])
    }
}

impl FromStr for ReplayRule {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let words = shlex::split(typed).unwrap_or_default();
        let is_method = |word: &str| word == "*" || METHODS.contains(&word);
        match words.as_slice() {
            [method, target] if is_method(method) && !target.contains("://") && !target.contains('?') => {
                let (host, path) = target.split_at(target.find('/').unwrap_or(target.len()));
                let path = (!path.is_empty()).then(|| path.to_owned());
                Ok(Self::Request { method: method.clone(), host: host.to_lowercase(), path })
            }
            [first, ..] if !is_method(first) => Ok(Self::Command(words)),
            _ => Err("write 'METHOD HOST[/PATH]', with no scheme or query, or a command's first words".into()),
        }
    }
}

impl fmt::Display for ReplayRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request { method, host, path } => write!(f, "{method} {host}{}", path.as_deref().unwrap_or("")),
            Self::Command(words) => {
                f.write_str(&Vec::from_iter(words.iter().map(|word| super::text::shell_word(word))).join(" "))
            }
        }
    }
}

impl TryFrom<String> for ReplayRule {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl From<ReplayRule> for String {
    fn from(rule: ReplayRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::ReplayRule;

    #[test]
    fn a_rule_covers_what_it_names_and_no_more() {
        let request = |rule: &str, method, url: &str| {
            rule.parse::<ReplayRule>().unwrap().covers_request(method, &url.parse().unwrap())
        };
        assert!(request("POST search.internal/query", "POST", "https://search.internal/query?q=1"));
        assert!(request("POST *.internal:8080/*/_search", "POST", "http://es.internal:8080/logs/_search"));
        assert!(request("* search.internal", "PUT", "http://search.internal/a"));
        assert!(!request("POST search.internal/query", "POST", "https://search.internal/query/delete"));
        assert!(!request("POST search.internal", "DELETE", "https://search.internal/"));
        let command = |line| "kubectl get".parse::<ReplayRule>().unwrap().covers_command(&shlex::split(line).unwrap());
        assert!(command("/usr/bin/kubectl get pods") && command("/bin/sh -c 'kubectl get pods'"));
        assert!(!command("kubectl") && !command("kubectl delete get") && !command("/bin/sh -c 'kubectl get a; rm b'"));
        assert!("POST https://search.internal".parse::<ReplayRule>().is_err());
    }
}
