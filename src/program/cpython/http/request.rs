//! A script's request: what makes it the same as a recorded one, whether it only reads, and what is recorded of it.

use std::{
    io::{self, Read},
    sync::LazyLock,
};

use regex::Regex;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::{Shared, upstream::Route, wire::Head};
use crate::tools::vault::{self, Bytes};
use crate::{
    domain::rate::Destination,
    domain::text,
    llm::ForeignRequest,
    os::secrets,
    tools::{self, masks::Source},
};

/// The parameters of a presigned URL, which differ each time that it is signed: AWS's, Google's and Azure's.
const SIGNING: [&str; 9] =
    ["x-amz-", "x-goog-", "awsaccesskeyid", "signature", "expires", "googleaccessid", "sig", "se", "st"];
/// The fields that say what is asked for, where the URL does not. Others may be credentials, or new on each sending.
const TELLING_FIELDS: [&str; 4] = ["x-amz-target", "x-amz-copy-source", "range", "soapaction"];
const DYNAMO_READS: [&str; 5] = ["GetItem", "BatchGetItem", "TransactGetItems", "Query", "Scan"];

pub struct Request {
    pub route: Route,
    pub head: Head,
    pub body: Bytes,
    pub url: Url,
    pub identity: String,
    pub model: Option<ForeignRequest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "a body with other fields is not GraphQL")]
struct GraphQl {
    query: String,
    variables: Option<IgnoredAny>,
    #[serde(rename = "operationName")]
    operation_name: Option<IgnoredAny>,
    extensions: Option<IgnoredAny>,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

impl Request {
    pub fn new(route: Route, head: Head, body: Bytes, shared: &Shared) -> io::Result<Self> {
        let target = head.word(1);
        let scheme = if route.tls.is_some() { "https" } else { "http" };
        // A request to a proxy names its whole URL.
        let whole = if target.contains("://") && !target.starts_with('/') {
            target.to_owned()
        } else {
            format!("{scheme}://{}/{}", route.authority(), target.strip_prefix('/').unwrap_or(target))
        };
        let url = Url::parse(&whole).map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
        let posted = if head.word(0) == "POST" { body.text() } else { None };
        let model = posted.and_then(|json| ForeignRequest::recognize(&url, json.as_bytes(), &shared.model_policy));
        let mut request = Self { route, head, body, url, identity: String::new(), model };
        let fields = TELLING_FIELDS.map(|name| request.head.get(name));
        let url = shared.masks.hidden(request.unsigned_url().as_str(), Source::Arguments);
        request.identity =
            text::json_digest(&json!(["request", request.method(), url, fields, request.body_digest(shared)?]));
        Ok(request)
    }

    pub fn destination(&self) -> Destination {
        Destination {
            model: self.model.as_ref().map(|foreign| foreign.model.name.clone()),
            ..Destination::of(&self.url)
        }
    }

    pub fn method(&self) -> &str {
        self.head.word(0)
    }

    fn unsigned_url(&self) -> Url {
        let is_signing = |name: &str| {
            SIGNING.iter().any(|known| name == *known || (known.ends_with('-') && name.starts_with(known)))
        };
        let names = || self.url.query_pairs().map(|(name, _)| name.to_lowercase());
        let mut url = self.url.clone();
        if names().any(|name| name == "sig" || name.ends_with("signature")) {
            url.query_pairs_mut()
                .clear()
                .extend_pairs(self.url.query_pairs().filter(|(name, _)| !is_signing(&name.to_lowercase())));
        }
        url
    }

    fn is_for_aws(&self) -> bool {
        self.head.has("authorization", "aws4-")
    }

    fn body_digest(&self, shared: &Shared) -> io::Result<String> {
        /// boto3 fills these in with a new UUID by itself.
        static AWS_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"((?i:client(?:request)?|idempotency|request)Token"?[:=] ?"?)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"#,
            )
        });
        let content_type = self.head.get("content-type").unwrap_or("");
        let boundary = content_type
            .split_once("boundary=")
            .map(|(_, rest)| rest.split(';').next().unwrap_or(rest).trim_matches('"'));
        match (boundary, self.body.text()) {
            (Some(boundary), _) if !boundary.is_empty() => digest_without(self.body.reader()?, boundary.as_bytes()),
            (_, Some(text)) if self.is_for_aws() => {
                Ok(text::sha256(shared.masks.hidden(&AWS_TOKEN.replace_all(text, "$1"), Source::Arguments)))
            }
            _ => Ok(self.body.digest(&shared.masks)),
        }
    }

    /// The service and the operation, in AWS's JSON and query protocols.
    fn aws_operation(&self) -> Option<(&str, &str)> {
        if !self.is_for_aws() {
            return None;
        }
        let in_form =
            || self.body.text()?.split('&').find_map(|pair| pair.strip_prefix("Action=")).map(|action| ("", action));
        self.head.get("x-amz-target").and_then(|target| target.rsplit_once('.')).or_else(in_form)
    }

    /// Its reply is a credential, which must be fresh after a restart and stay out of the journal.
    pub fn fetches_a_secret(&self) -> bool {
        self.aws_operation().is_some_and(|(_, operation)| {
            matches!(
                operation,
                "GetSecretValue" | "BatchGetSecretValue" | "GetParameter" | "GetParameters" | "GetParametersByPath"
            )
        })
    }

    /// By the definition of its protocol.
    pub fn only_reads(&self) -> bool {
        let reads_from_aws = |(service, operation): (&str, &str)| {
            ["Describe", "List", "GetCallerIdentity"].iter().any(|verb| operation.starts_with(verb))
                || (service.starts_with("DynamoDB") && DYNAMO_READS.contains(&operation))
        };
        match self.method() {
            "GET" | "HEAD" | "OPTIONS" => true,
            "POST" => {
                self.model.as_ref().is_some_and(|model| !model.has_effects)
                    || self.aws_operation().is_some_and(reads_from_aws)
                    || self.body.text().is_some_and(|body| is_graphql_query(body) || tools::is_token_request(body))
            }
            _ => false,
        }
    }

    /// For people, hooks and policy. No header is among them.
    pub fn arguments(&self, shared: &Shared) -> Value {
        let mut arguments =
            json!({ "method": self.method(), "url": vault::shown(self.unsigned_url().as_str(), &shared.masks) });
        if self.body.size() > 0 {
            let shown = self.body.outline(&shared.masks);
            match serde_json::from_str(&shown) {
                Ok(json @ (Value::Object(_) | Value::Array(_))) if !text::is_too_deep(&json) => {
                    arguments["json"] = secrets::redact_json(&json)
                }
                _ => arguments["data"] = shown.into(),
            }
        }
        if self.only_reads() && !matches!(self.method(), "GET" | "HEAD") {
            arguments["replay_safe"] = true.into();
        }
        arguments
    }
}

fn is_graphql_query(body: &str) -> bool {
    static QUERY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?s)^(?:\s|#[^\n]*\n)*(?:(?:query|fragment)\b[^{]*)?\{(?:\s|#[^\n]*\n)*[A-Za-z_.].*\}\s*$")
    });
    static CHANGES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:mutation|subscription)\b"));
    serde_json::from_str(body).is_ok_and(|GraphQl { query, .. }| QUERY.is_match(&query) && !CHANGES.is_match(&query))
}

/// A multipart body's boundary is drawn anew each time.
fn digest_without(mut body: impl Read, boundary: &[u8]) -> io::Result<String> {
    let finder = memchr::memmem::Finder::new(boundary);
    let mut hasher = Sha256::new();
    let mut window = Vec::new();
    while body.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
        let mut hashed = 0;
        for at in finder.find_iter(&window) {
            hasher.update(&window[hashed..at]);
            hashed = at + boundary.len();
        }
        // The window may end in the middle of one.
        let safe = window.len().saturating_sub(boundary.len()).max(hashed);
        hasher.update(&window[hashed..safe]);
        window.drain(..safe);
    }
    Ok(hex::encode(hasher.chain_update(window).finalize()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{digest_without, is_graphql_query};

    #[test]
    fn only_a_graphql_document_with_no_mutation_is_a_read() {
        let is_read = |query: &str| is_graphql_query(&json!({ "query": query, "variables": {} }).to_string());
        assert!(is_read("{ viewer { login } }") && is_read("# mine\nquery Q($a: Int) { b(a: $a) }\n"));
        for other in [
            "mutation { a }",
            "query A { a } mutation B { b }",
            "DELETE FROM users",
            r#"{"drop": 1}"#,
            "query the orders",
        ] {
            assert!(!is_read(other), "{other}");
        }
        assert!(!is_graphql_query(r#"{"query": "{ a }", "save": true}"#));
    }

    #[test]
    fn a_boundary_counts_for_nothing_wherever_it_falls() {
        let digest = |boundary: &str, padding: usize, tail: &str| {
            digest_without(format!("{}--{boundary}{tail}", "x".repeat(padding)).as_bytes(), boundary.as_bytes())
                .unwrap()
        };
        for padding in [0, (1 << 20) - 5, 1 << 20] {
            assert_eq!(digest("aaaabbbb", padding, "end"), digest("ccccdddd", padding, "end"));
            assert_ne!(digest("aaaabbbb", padding, "end"), digest("aaaabbbb", padding, "other"));
        }
    }
}
