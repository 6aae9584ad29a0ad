//! Spark Connect's connection strings: `sc://host:port/;name=value;name=value`.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue};
use url::Host;

use crate::{Error, Result};

const DEFAULT_PORT: u16 = 15002;

/// Where Spark's own clients look for a token that the address does not give.
const TOKEN_VARIABLE: &str = "SPARK_CONNECT_AUTHENTICATE_TOKEN";

/// A Spark Connect server, and how to talk to it. It prints as just the host and the port.
#[derive(Clone, PartialEq, Eq)]
pub struct Remote {
    pub(crate) host: Host,
    pub(crate) port: u16,
    use_ssl: bool,
    token: Option<String>,
    pub(crate) user_id: Option<String>,
    pub(crate) user_agent: Option<String>,
    /// The parameters that Spark Connect does not define, which proxies route by.
    headers: Vec<(AsciiMetadataKey, AsciiMetadataValue)>,
}

impl FromStr for Remote {
    type Err = Error;

    /// An error repeats no part of the text, since a misplaced token could be anywhere in it.
    fn from_str(text: &str) -> Result<Self> {
        let wrong = |what: &str| Error::Address(format!("the address of Spark {what}"));
        let rest =
            text.trim().strip_prefix("sc://").ok_or_else(|| wrong("does not start with sc://"))?;
        let (server, parameters) = rest.split_once(';').unwrap_or((rest, ""));
        let server = server.strip_suffix('/').unwrap_or(server);
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| wrong("has no valid port"))?),
            None => (server, DEFAULT_PORT),
        };
        let host = Host::parse(host).map_err(|_| wrong("has no valid host"))?;
        let (token, user_id, user_agent, headers) = Default::default();
        let mut remote = Self { host, port, use_ssl: false, token, user_id, user_agent, headers };
        for parameter in parameters.split(';').filter(|parameter| !parameter.is_empty()) {
            let (name, value) =
                parameter.split_once('=').ok_or_else(|| wrong("has a parameter with no value"))?;
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "use_ssl" => {
                    remote.use_ssl = value
                        .to_lowercase()
                        .parse()
                        .map_err(|_| wrong("needs true or false for `use_ssl`"))?
                }
                "token" => remote.token = Some(value),
                "user_id" => remote.user_id = Some(value),
                "user_agent" => remote.user_agent = Some(value),
                "session_id" => {
                    return Err(wrong("has a `session_id`, but Atoll opens sessions of its own"));
                }
                "grpc_max_message_size" => {}
                _ => {
                    let header = name.parse().ok().zip(value.parse().ok());
                    remote.headers.push(
                        header.ok_or_else(|| wrong("has a parameter that cannot be a header"))?,
                    );
                }
            }
        }
        Ok(remote)
    }
}

impl Remote {
    pub(crate) fn token(&self) -> Option<String> {
        self.token
            .clone()
            .or_else(|| std::env::var(TOKEN_VARIABLE).ok())
            .filter(|token| !token.is_empty())
    }

    /// As with Spark's own clients, a token never leaves the machine in the clear.
    pub(crate) fn uses_tls(&self) -> bool {
        let is_local = match &self.host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        self.use_ssl || (self.token().is_some() && !is_local)
    }

    pub(crate) fn headers(&self) -> Result<Vec<(AsciiMetadataKey, AsciiMetadataValue)>> {
        let mut headers = self.headers.clone();
        if let Some(token) = self.token() {
            let unfit = |_| {
                Error::Address(
                    "the token for Spark has characters that a header cannot hold".into(),
                )
            };
            let bearer = format!("Bearer {token}").parse().map_err(unfit)?;
            headers.push((AsciiMetadataKey::from_static("authorization"), bearer));
        }
        headers.iter_mut().for_each(|(_, value)| value.set_sensitive(true));
        Ok(headers)
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sc://{}:{}", self.host, self.port)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Remote {
        text.parse().unwrap()
    }

    #[test]
    fn reads_hosts_and_parameters() {
        assert_eq!(parse("sc://spark").to_string(), "sc://spark:15002");
        assert_eq!(parse("sc://[::1]/").to_string(), "sc://[::1]:15002");
        let remote =
            parse("sc://spark.example:443/;use_ssl=TRUE;user_id=a%20b;token=s3cret=;x-cluster=7");
        assert_eq!(format!("{remote:?}"), "sc://spark.example:443");
        assert_eq!(remote.user_id.as_deref(), Some("a b"));
        let headers = remote.headers().unwrap();
        let headers: Vec<_> =
            headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
        assert_eq!(headers, [("x-cluster", "7"), ("authorization", "Bearer s3cret=")]);
    }

    #[test]
    fn a_token_is_encrypted_unless_it_stays_on_the_machine() {
        assert!(parse("sc://spark.example/;token=t;use_ssl=false").uses_tls());
        assert!(parse("sc://localhost/;use_ssl=true").uses_tls());
        assert!(!parse("sc://127.0.0.1/;token=t").uses_tls());
    }

    #[test]
    fn a_mistake_does_not_repeat_the_token() {
        for text in [
            "http://h/;token=s3cret",
            "sc://h:s3cret",
            "sc://h/token=s3cret",
            "sc://h/;s3cret",
            "sc://:1",
        ] {
            assert!(!text.parse::<Remote>().unwrap_err().to_string().contains("s3cret"), "{text}");
        }
    }
}
