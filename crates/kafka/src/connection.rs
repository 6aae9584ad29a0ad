//! How the brokers are reached: the settings of Kafka's Java client, as those of librdkafka.
//!
//! Only the settings that are listed here pass. Of librdkafka's others, some load code, and some
//! would let a record be missed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;

use crate::error::{Error, Result};

/// A part of an option's value.
#[derive(Clone, PartialEq)]
pub enum Piece {
    Text(String),
    /// It is read from the environment when a connection is made, and so is never stored.
    Secret {
        scope: String,
        key: String,
    },
}

pub(crate) const SERVERS: &str = "kafka.bootstrap.servers";
const LOGIN: &str = "kafka.sasl.jaas.config";
const KEYSTORE: &str = "kafka.ssl.keystore.location";
const HOST_CHECK: &str = "kafka.ssl.endpoint.identification.algorithm";

/// Each option, and librdkafka's name for it.
pub(crate) const SETTINGS: [(&str, &str); 21] = [
    (SERVERS, "bootstrap.servers"),
    ("kafka.client.id", "client.id"),
    ("kafka.client.rack", "client.rack"),
    ("kafka.group.id", "group.id"),
    ("kafka.security.protocol", "security.protocol"),
    ("kafka.sasl.mechanism", "sasl.mechanism"),
    ("kafka.sasl.mechanisms", "sasl.mechanism"),
    (LOGIN, "sasl.username"),
    ("kafka.sasl.username", "sasl.username"),
    ("kafka.sasl.password", "sasl.password"),
    ("kafka.ssl.truststore.location", "ssl.ca.location"),
    ("kafka.ssl.truststore.certificates", "ssl.ca.pem"),
    ("kafka.ssl.ca.location", "ssl.ca.location"),
    ("kafka.ssl.certificate.location", "ssl.certificate.location"),
    ("kafka.ssl.key.location", "ssl.key.location"),
    (KEYSTORE, "ssl.keystore.location"),
    ("kafka.ssl.keystore.password", "ssl.keystore.password"),
    ("kafka.ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("kafka.ssl.keystore.key", "ssl.key.pem"),
    ("kafka.ssl.key.password", "ssl.key.password"),
    (HOST_CHECK, "ssl.endpoint.identification.algorithm"),
];

/// By librdkafka's names, with the secrets in place.
pub(crate) type Settings = BTreeMap<&'static str, String>;

/// The values of [`SETTINGS`], as they are written.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Connection(pub(crate) BTreeMap<&'static str, Vec<Piece>>);

impl Connection {
    /// `locate` says where the path of a certificate or a key leads.
    pub(crate) fn settings(&self, locate: impl Fn(&str) -> PathBuf) -> Result<Settings> {
        let mut settings = Settings::new();
        for (option, name) in SETTINGS {
            let Some(pieces) = self.0.get(option) else { continue };
            let value: String = pieces.iter().map(Piece::text).collect::<Result<_>>()?;
            let value = match option {
                LOGIN => {
                    settings.insert("sasl.password", login_field(&value, "password")?);
                    login_field(&value, "username")?
                }
                HOST_CHECK if value.is_empty() => "none".into(),
                _ if option.ends_with(".location") => file(option, locate(&value))?,
                _ => value,
            };
            settings.insert(name, value);
        }
        // Java's default, which librdkafka shares, is Kerberos.
        if settings.contains_key("sasl.username") {
            settings.entry("sasl.mechanism").or_insert("PLAIN".into());
        }
        if !settings.contains_key("ssl.ca.pem") {
            settings.entry("ssl.ca.location").or_insert("probe".into());
        }
        Ok(settings)
    }
}

impl Piece {
    fn text(&self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Secret { scope, key } => {
                let name = format!("ATOLL_SECRET_{scope}_{key}").to_ascii_uppercase();
                let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                std::env::var(&name).map_err(|_| {
                    Error::Options(format!("secret('{scope}', '{key}') needs {name} to be set"))
                })
            }
        }
    }
}

/// From `….PlainLoginModule required username="u" password="p";`.
fn login_field(login: &str, name: &str) -> Result<String> {
    let wrong = |what: String| Error::Options(format!("`{LOGIN}` {what}"));
    let pattern = |text| Regex::new(text).map_err(|error| wrong(error.to_string()));
    let fields = pattern(r#"(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#)?;
    let mut fields = fields.captures_iter(login).map(|field| field.extract().1);
    let [_, value] = fields.find(|[found, _]| *found == name).ok_or_else(|| {
        wrong(format!("has no {name}; Atoll logs in by PLAIN, SCRAM or a certificate"))
    })?;
    Ok(pattern(r"\\(.)")?.replace_all(value, "$1").into())
}

fn file(option: &str, path: PathBuf) -> Result<String> {
    let (shown, is_pem) = (path.display().to_string(), option != KEYSTORE);
    let kind = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let remedy = match (kind.as_str(), is_pem) {
        _ if !path.exists() => "is not there",
        ("jks" | "p12" | "pfx", true) => "must be PEM; `keytool -list -rfc` prints it as that",
        ("pem", false) => {
            "must be PKCS #12; give PEM as `kafka.ssl.certificate.location` and `kafka.ssl.key.location`"
        }
        ("jks", false) => "must be PKCS #12; `keytool -importkeystore` converts it",
        _ => return Ok(shown),
    };
    Err(Error::Options(format!("the file {shown}, of `{option}`, {remedy}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_read_however_it_is_quoted() {
        let module = "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule required";
        for (fields, username, password) in [
            (r#"username="ann" password="a;b=c";"#, "ann", "a;b=c"),
            (r#"password = 'username="x"' username=ann;"#, "ann", r#"username="x""#),
            (r#"username="$Conn" password="a\"b\\";"#, "$Conn", r#"a"b\"#),
        ] {
            let field = |name| login_field(&format!("{module} {fields}"), name).unwrap();
            assert_eq!([field("username"), field("password")], [username, password]);
        }
        assert!(login_field("Krb5LoginModule required useKeyTab=true;", "username").is_err());
    }
}
