//! A Postgres URL and the `PG…` variables, read as `psql` reads them, and a form of the URL that is safe to show.

use std::collections::BTreeMap;

use crate::os;

/// By libpq's keywords.
pub type Settings = BTreeMap<String, String>;

/// The variables that stand in for what the URL leaves out.
const VARIABLES: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// A URL with several hosts, or with none, is not one that `url` takes.
struct Parts<'a> {
    scheme: &'a str,
    user: &'a str,
    password: &'a str,
    hosts: &'a str,
    path: &'a str,
    parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> Parts<'a> {
    /// `None` if a password may have ended up in another part, as an unescaped `/` or `?` in it makes it do.
    fn of(url: &'a str) -> Option<Self> {
        let split = |text: &'a str, mark| text.split_once(mark).unwrap_or((text, ""));
        let (scheme, rest) = url.split_once("://")?;
        let (rest, query) = split(rest, '?');
        let (authority, path) = split(rest, '/');
        let (account, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = split(account, ':');
        let parameters =
            query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=')).collect::<Option<_>>()?;
        let has_numbers_for_ports =
            hosts.split(',').all(|host| host_and_port(host).1.bytes().all(|byte| byte.is_ascii_digit()));
        (has_numbers_for_ports && !path.contains('@')).then_some(Self {
            scheme,
            user,
            password,
            hosts,
            path,
            parameters,
        })
    }
}

fn host_and_port(typed: &str) -> (&str, &str) {
    let (host, port) = match typed.rsplit_once(':') {
        Some(parts) if !typed.ends_with(']') => parts,
        _ => (typed, ""),
    };
    (host.trim_matches(['[', ']']), port)
}

pub fn without_password(url: &str) -> String {
    let Some(Parts { scheme, user, hosts, path, parameters, .. }) = Parts::of(url) else {
        return "postgres://…".into();
    };
    let harmless = parameters.iter().filter(|(name, _)| !name.contains("password"));
    let query = harmless.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");
    let mark = |mark, part: &str| if part.is_empty() { "" } else { mark };
    format!("{scheme}://{user}{}{hosts}{}{path}{}{query}", mark("@", user), mark("/", path), mark("?", &query))
}

pub fn settings(url: &str) -> Result<Settings, String> {
    let parts = Parts::of(url).ok_or("it is not a well-formed URL")?;
    let (hosts, ports): (Vec<_>, Vec<_>) = parts.hosts.split(',').map(host_and_port).unzip();
    let hosts = hosts.join(",");
    let ports = ports.join(",");
    let in_front = [
        ("user", parts.user),
        ("password", parts.password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", parts.path),
    ];
    let mut settings: Settings =
        VARIABLES.iter().filter_map(|(key, name)| Some(((*key).to_owned(), os::env(name)?))).collect();
    for (key, value) in
        in_front.into_iter().chain(parts.parameters).filter(|(_, value)| !value.trim_matches(',').is_empty())
    {
        let value = percent_encoding::percent_decode_str(value)
            .decode_utf8()
            .map_err(|_| format!("its `{key}` is not UTF-8"))?;
        settings.insert(key.to_owned(), value.into_owned());
    }
    settings.retain(|_, value| !value.is_empty());
    Ok(settings)
}
