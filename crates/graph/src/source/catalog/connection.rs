//! Connecting to PostgreSQL as `psql` would: its variables, its file of passwords, and its modes of TLS.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use percent_encoding::percent_decode_str;
use postgres::config::{Host, SslMode};
use postgres::{Client, Config};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{password, split_parameters, with_parameters};

const PATIENCE: Duration = Duration::from_secs(20);

type Result<T> = std::result::Result<T, Box<dyn StdError>>;

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn connect(address: &str) -> Result<Client> {
    let (base, parameters) = split_parameters(address);
    let (tls, others): (Vec<_>, Vec<_>) =
        parameters.partition(|it| ["sslmode", "sslrootcert"].contains(&it.0));
    let of_tls = |name: &str| {
        let given = tls.iter().find(|it| it.0 == name);
        let given = given.map(|it| percent_decode_str(it.1).decode_utf8_lossy().into_owned());
        given.or_else(|| variable(&format!("PG{}", name.to_uppercase())))
    };
    let (scheme, place) = base.split_once("://").unwrap_or_default();
    // SQLAlchemy adds its driver to the scheme.
    if !["postgres", "postgresql"].contains(&scheme.split('+').next().unwrap_or_default()) {
        return Err(
            "only postgresql:// addresses are read; export its tables as Parquet or CSV".into()
        );
    }
    let mut config: Config = with_parameters(&format!("postgresql://{place}"), &others).parse()?;
    complete(&mut config)?;
    if let Some(secret) = password(address)
        .or(variable("PGPASSWORD").or_else(|| stored_password(&config)).map(Vec::from))
    {
        config.password(secret);
    }
    let roots = of_tls("sslrootcert");
    let (mode, verifies) = match of_tls("sslmode").as_deref().unwrap_or("prefer") {
        "disable" => (SslMode::Disable, false),
        "verify-ca" | "verify-full" => (SslMode::Require, true),
        "require" => (SslMode::Require, roots.is_some()),
        "allow" | "prefer" if roots.is_some() => (SslMode::Require, true),
        "allow" | "prefer" => (SslMode::Prefer, false),
        other => return Err(format!("there is no sslmode {other:?}").into()),
    };
    let tls = tls_config(verifies.then(|| authorities(roots.as_deref())).transpose()?)?;
    Ok(config.ssl_mode(mode).connect(MakeRustlsConnect::new(tls))?)
}

/// Fills in what the address leaves open.
fn complete(config: &mut Config) -> Result<()> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        let usual = ["/var/run/postgresql", "/tmp", "localhost"].map(String::from);
        variable("PGHOST")
            .map_or(usual.into(), |host| vec![host])
            .iter()
            .for_each(|host| _ = config.host(host));
    }
    if let Some(port) = variable("PGPORT").filter(|_| config.get_ports().is_empty()) {
        config.port(port.parse()?);
    }
    if let Some(user) = variable("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(&user);
    }
    if let Some(name) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(&name);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(PATIENCE);
    }
    config.application_name("halograph");
    Ok(())
}

/// From the first line of `~/.pgpass` that fits: `host:port:database:user:password`, with `*` for any.
fn stored_password(config: &Config) -> Option<String> {
    let file = variable("PGPASSFILE")
        .map(Into::into)
        .or_else(|| Some(env::home_dir()?.join(".pgpass")))?;
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(host)) => host,
        _ => "localhost",
    };
    let user = config.get_user().map(String::from).or_else(|| variable("USER"))?;
    let port = config.get_ports().first().unwrap_or(&5432).to_string();
    let wanted = [host, &port, config.get_dbname().unwrap_or(&user), &user];
    fs::read_to_string(file).ok()?.lines().find_map(|line| {
        let mut fields = vec![String::new()];
        let mut signs = line.chars();
        while let Some(sign) = signs.next() {
            match sign {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(signs.next()),
                _ => fields.last_mut()?.push(sign),
            }
        }
        let fits = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| fits)
    })
}

/// Those of a `file`, or else the system's.
fn authorities(file: Option<&str>) -> Result<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(match file.filter(|&file| file != "system") {
        Some(file) => {
            let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
            all.map_err(|cause| format!("sslrootcert {file} cannot be read: {cause}"))?
        }
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(store)
}

fn tls_config(authorities: Option<RootCertStore>) -> Result<ClientConfig> {
    #[allow(deprecated, reason = "aws-lc builds slowly, and servers seldom offer what it adds")]
    let provider = crypto::ring::default_provider();
    let unverified = Arc::new(AnyCertificate(provider.signature_verification_algorithms));
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    Ok(match authorities {
        Some(authorities) => builder.with_root_certificates(authorities).with_no_client_auth(),
        None => {
            builder.dangerous().with_custom_certificate_verifier(unverified).with_no_client_auth()
        }
    })
}

/// PostgreSQL defines `prefer` and `require` to encrypt without asking who the server is.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
