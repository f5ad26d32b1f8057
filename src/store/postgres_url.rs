//! A Postgres URL: its TLS settings, and a form of it that is safe to show.

use std::{sync::Arc, time::Duration};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use crate::{
    domain::{Code, Error, Remedy, Result},
    os,
};

pub struct Endpoint {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub shown: String,
}

pub fn without_password(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return "postgres://…".to_owned() };
    let _ = url.set_password(None);
    keep_parameters(&mut url, |name| !matches!(name, "password" | "sslpassword"));
    // An unescaped `/`, `?` or `#` in the password leaves its tail where the database should be.
    if url[url::Position::BeforePath..].contains('@') { "postgres://…".to_owned() } else { url.into() }
}

fn keep_parameters(url: &mut Url, keep: impl Fn(&str) -> bool) {
    let query = url.query().unwrap_or_default().to_owned();
    let kept: Vec<_> =
        query.split('&').filter(|pair| !pair.is_empty() && keep(pair.split('=').next().unwrap_or(pair))).collect();
    url.set_query((!kept.is_empty()).then(|| kept.join("&")).as_deref());
}

impl Endpoint {
    pub fn parse(typed: &str) -> Result<Self> {
        let shown = without_password(typed);
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::new(Code::InvalidInput, format!("cannot use the store {shown}: {cause}"))
                .remedy(Remedy::CorrectDatabaseUrl)
        };
        let mut url = Url::parse(typed).map_err(|cause| invalid(&cause))?;
        let parameter =
            |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let (mode, root_file) = (parameter("sslmode"), parameter("sslrootcert").filter(|file| file != "system"));
        keep_parameters(&mut url, |name| !matches!(name, "sslmode" | "sslrootcert"));
        let mut config: Config = url.as_str().parse().map_err(|cause| invalid(&cause))?;
        if let (None, Some(password)) = (config.get_password(), os::env("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(10));
        }
        config.keepalives_idle(Duration::from_secs(15)).tcp_user_timeout(Duration::from_secs(30));

        // Any TLS is verified. Only a server on this machine may go without, unless the URL says so.
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
            Host::Unix(_) => true,
        };
        let ssl_mode = match mode.as_deref() {
            None if config.get_hosts().iter().all(is_local) && root_file.is_none() => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer" | "allow") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => return Err(invalid(&format!("unknown sslmode `{other}`"))),
        };
        config.ssl_mode(ssl_mode);
        let mut roots = RootCertStore::empty();
        if let Some(file) = root_file {
            let certificates =
                CertificateDer::pem_file_iter(&file).map_err(|cause| invalid(&format!("{file}: {cause}")))?;
            roots.add_parsable_certificates(certificates.flatten());
        } else if ssl_mode != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|cause| invalid(&cause))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), shown })
    }
}
