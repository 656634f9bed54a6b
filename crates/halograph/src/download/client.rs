//! The HTTP client, with the environment's proxy and certificates.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::base::{Error, Result};

const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

/// A client that gives up on a server which is silent for `stall`.
pub(super) fn client(stall: Duration) -> Result<Agent> {
    check_proxy()?;
    #[allow(
        deprecated,
        reason = "public data needs no post-quantum secrecy, and aws-lc builds slowly"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(root_certificates()?);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .timeout_resolve(Some(stall))
        .timeout_connect(Some(stall))
        .timeout_per_read(Some(stall));
    Ok(config.build().new_agent())
}

/// ureq skips a proxy that it cannot parse, and would then connect directly.
fn check_proxy() -> Result<()> {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    match PROXY_VARIABLES.into_iter().find(is_set) {
        Some(name) if !env::var(name).is_ok_and(|value| Proxy::new(&value).is_ok()) => {
            Err(Error::bad_input(format!(
                "{name} must be an address such as http://proxy:3128 or socks5h://proxy:1080"
            )))
        }
        _ => Ok(()),
    }
}

/// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or the system's. A bare container has Mozilla's.
fn root_certificates() -> Result<RootCerts> {
    let found = rustls_native_certs::load_native_certs();
    let is_named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| env::var_os(name).is_some());
    match (found.certs.is_empty(), is_named) {
        (false, _) => {
            Ok(found.certs.iter().map(|der| Certificate::from_der(der).to_owned()).into())
        }
        (true, false) => Ok(RootCerts::WebPki),
        (true, true) => Err(Error::bad_input(
            "SSL_CERT_FILE or SSL_CERT_DIR is set, but holds no certificate in PEM form",
        )),
    }
}
