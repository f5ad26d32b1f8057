//! Both halves of a script's TLS: an authority of our own that it is made to trust, and its own trust towards the server.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, OnceLock},
};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{os, program::cpython::messages::Trust};

/// Begins the name of the protocol by which a handshake says whose trust applies.
const TOKEN: &str = "sq-trust-";
const HTTP: &[u8] = b"http/1.1";

/// Its keys live as long as one attempt, and only in our memory.
#[derive(Default)]
pub struct Tls {
    authority: OnceLock<(CertifiedIssuer<'static, KeyPair>, KeyPair)>,
    by_host: Mutex<HashMap<(String, bool), Arc<ServerConfig>>>,
    trusts: Mutex<Vec<(Trust, Option<Arc<ClientConfig>>)>>,
}

impl Tls {
    fn authority(&self) -> &(CertifiedIssuer<'static, KeyPair>, KeyPair) {
        self.authority.get_or_init(|| {
            let key = || KeyPair::generate().expect("the system provides entropy");
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, "sq, for one run");
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            (CertifiedIssuer::self_signed(params, key()).expect("these parameters are valid"), key())
        })
    }

    /// Our authority's certificate, and the token for this trust.
    pub fn introduce(&self, trust: Trust) -> (String, String) {
        let mut trusts = os::lock(&self.trusts);
        let number = trusts.iter().position(|(known, _)| *known == trust).unwrap_or_else(|| {
            trusts.push((trust, None));
            trusts.len() - 1
        });
        (self.authority().0.pem(), format!("{TOKEN}{number}"))
    }

    pub fn trust_named(protocol: &[u8]) -> Option<usize> {
        str::from_utf8(protocol).ok()?.strip_prefix(TOKEN)?.parse().ok()
    }

    /// Without `is_trusted`, the script's own library refuses the certificate, as it would the real one.
    pub fn posing_as(&self, host: &str, is_trusted: bool) -> io::Result<Arc<ServerConfig>> {
        let pose = (host.to_owned(), is_trusted);
        if let Some(config) = os::lock(&self.by_host).get(&pose) {
            return Ok(config.clone());
        }
        let (issuer, key) = self.authority();
        let mut params = CertificateParams::new([host.to_owned()]).map_err(io::Error::other)?;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = if is_trusted { params.signed_by(key, issuer) } else { params.self_signed(key) }
            .map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder
                    .with_no_client_auth()
                    .with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))
            })
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![HTTP.into()];
        // A ticket would look to the script like a reply that it has not read.
        config.send_tls13_tickets = 0;
        Ok(os::lock(&self.by_host).entry(pose).or_insert(config.into()).clone())
    }

    pub fn towards_server(&self, trust: usize) -> io::Result<Arc<ClientConfig>> {
        let mut trusts = os::lock(&self.trusts);
        let (trust, config) = trusts.get_mut(trust).ok_or(io::ErrorKind::InvalidInput)?;
        if config.is_none() {
            *config = Some(client_config(trust).map_err(io::Error::other)?.into());
        }
        Ok(config.clone().expect("it was just made"))
    }
}

fn client_config(trust: &Trust) -> Result<ClientConfig, crate::BoxError> {
    let provider = aws_lc_rs::default_provider();
    let mut trusted = Vec::new();
    for file in &trust.files {
        trusted.extend(rustls_native_certs::load_certs_from_paths(Some(file), None).certs);
    }
    for folder in &trust.folders {
        trusted.extend(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
    }
    trusted.extend(trust.pem.iter().flat_map(|pem| CertificateDer::pem_slice_iter(pem.as_bytes()).flatten()));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier =
        AsOpenSsl { verifies: trust.verifies, trusted, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match trust.certificate.as_ref().zip(trust.key.as_ref()) {
        Some((certificate, key)) => {
            let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
            let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| {
                format!("the client's key cannot be read, and one with a password needs a step: {cause}")
            })?;
            builder.with_client_auth_cert(chain, key)?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![HTTP.into()];
    Ok(config)
}

/// As the script's own library would, it also accepts a certificate that is itself trusted, such as a self-signed one.
#[derive(Debug)]
struct AsOpenSsl {
    verifies: bool,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AsOpenSsl {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verifies {
            let parsed = ParsedCertificate::try_from(own)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            ) {
                // Its dates are checked before it is refused for being an authority.
                Err(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_)))
                    if self.trusted.contains(own) => {}
                verdict => verdict?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
