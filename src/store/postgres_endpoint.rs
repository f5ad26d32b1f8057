//! Where a Postgres server is, and how the connection to it is secured.

use std::{net::IpAddr, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    postgres_passfile,
    postgres_url::{self, Settings},
};
use crate::{
    domain::{Code, Error, Result, StoreRemedy},
    os,
};

/// Where builds of `psql` look when no host is named.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

pub struct Endpoint {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub shown: String,
}

impl Endpoint {
    pub fn parse(url: &str) -> Result<Self> {
        let shown = postgres_url::without_password(url);
        let build = || {
            let mut settings = postgres_url::settings(url)?;
            postgres_passfile::fill_in(&mut settings);
            let tls = Tls::take_from(&mut settings);
            let mut config = config_of(settings)?;
            config.ssl_mode(tls.mode_for(&config)?);
            let tls = MakeRustlsConnect::new(tls.client(config.get_ssl_mode())?);
            Ok(Self { config, tls, shown: shown.clone() })
        };
        build().map_err(|problem: String| {
            Error::new(Code::InvalidInput, format!("cannot use the store {shown}: {problem}"))
                .remedy(StoreRemedy::CorrectDatabaseUrl)
        })
    }
}

fn config_of(mut settings: Settings) -> Result<Config, String> {
    // These ask for what is so anyway.
    settings.retain(|key, value| {
        !matches!(
            (key.as_str(), value.as_str()),
            ("gssencmode", "disable" | "prefer") | ("client_encoding", "utf8" | "UTF8" | "auto") | ("pgbouncer", _)
        )
    });
    let quote =
        |(key, value): (&String, &String)| format!("{key}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"));
    let mut config: Config =
        settings.iter().map(quote).collect::<String>().parse().map_err(|cause: tokio_postgres::Error| {
            std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string)
        })?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        if os::env("PGSERVICE").is_some() {
            return Err("it names no host, and PGSERVICE is not supported".into());
        }
        for folder in SOCKET_FOLDERS {
            config.host_path(folder);
        }
    }
    if config.get_application_name().is_none() {
        config.application_name("sq");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    config.keepalives_idle(Duration::from_secs(15)).tcp_user_timeout(Duration::from_secs(30));
    Ok(config)
}

struct Tls {
    mode: Option<String>,
    root_file: Option<String>,
    certificate_file: Option<String>,
    key_file: Option<String>,
}

impl Tls {
    fn take_from(settings: &mut Settings) -> Self {
        Self {
            mode: settings.remove("sslmode"),
            root_file: settings.remove("sslrootcert").filter(|file| file != "system"),
            certificate_file: settings.remove("sslcert"),
            key_file: settings.remove("sslkey"),
        }
    }

    /// Any TLS is verified. Only a server on this machine may go without, unless the settings say so.
    fn mode_for(&self, config: &Config) -> Result<SslMode, String> {
        let hosts = config.get_hosts();
        let is_loopback = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
            Host::Unix(_) => true,
        };
        let is_local = hosts.iter().all(is_loopback) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let is_socket = !hosts.is_empty() && hosts.iter().all(|host| matches!(host, Host::Unix(_)));
        Ok(match self.mode.as_deref() {
            _ if is_socket => SslMode::Disable,
            None if is_local && self.root_file.is_none() && self.certificate_file.is_none() => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer" | "allow") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => return Err(format!("unknown sslmode `{other}`")),
        })
    }

    fn client(&self, mode: SslMode) -> Result<ClientConfig, String> {
        let mut roots = RootCertStore::empty();
        if mode != SslMode::Disable {
            roots.add_parsable_certificates(match &self.root_file {
                Some(file) => certificates("sslrootcert", file)?,
                None => rustls_native_certs::load_native_certs().certs,
            });
        }
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|cause| cause.to_string())?
            .with_root_certificates(roots);
        match (&self.certificate_file, &self.key_file) {
            (Some(certificate_file), Some(key_file)) => {
                let key = PrivateKeyDer::from_pem_file(key_file)
                    .map_err(|cause| format!("sslkey {key_file} must be PEM, and not encrypted: {cause}"))?;
                builder
                    .with_client_auth_cert(certificates("sslcert", certificate_file)?, key)
                    .map_err(|cause| format!("sslcert and sslkey: {cause}"))
            }
            (None, None) => Ok(builder.with_no_client_auth()),
            _ => Err("sslcert and sslkey go together".into()),
        }
    }
}

fn certificates(setting: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|cause| format!("{setting} {file}: {cause}"))
}
