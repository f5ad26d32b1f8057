//! The HTTP client that MCP servers, models and programs share.

use std::time::Duration;

use reqwest::{Client, redirect::Policy};

/// A `Retry-After` of a year would otherwise park a run for good.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Uses the system's certificates and proxy settings, and never sends a request again on its own.
pub fn client(read_timeout: Duration) -> reqwest::Result<Client> {
    redirecting(read_timeout).build()
}

pub fn redirecting(read_timeout: Duration) -> reqwest::ClientBuilder {
    // Headers hold secrets, so they follow a redirect only within their origin.
    let within_origin = Policy::custom(|hop| {
        let stays = hop.previous().first().is_some_and(|first| first.origin() == hop.url().origin());
        if stays && matches!(hop.status().as_u16(), 307 | 308) && hop.previous().len() < 5 {
            hop.follow()
        } else {
            hop.stop()
        }
    });
    builder().redirect(within_origin).read_timeout(read_timeout)
}

pub fn builder() -> reqwest::ClientBuilder {
    Client::builder()
        .user_agent(concat!("sq/", env!("CARGO_PKG_VERSION")))
        .retry(reqwest::retry::never())
        // A request on a connection that the server has just closed would have an unknown outcome.
        .pool_idle_timeout(Duration::from_secs(1))
        .connect_timeout(Duration::from_secs(10))
}

/// The root cause, which unlike the error's own text holds no URL.
pub fn describe(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.last().map_or_else(|| super::secrets::redact(&error.to_string()), ToString::to_string)
}

/// The wait before a retry: up to a quarter of a second at first, doubling to a minute. Jitter keeps siblings apart.
pub fn backoff(pauses: u32) -> Duration {
    let most = (0.25 * 2f64.powi(pauses.min(8).cast_signed())).min(60.0);
    Duration::from_secs_f64(most * (0.5 + super::random_fraction() / 2.0))
}

/// Whether a gateway may have given this reply after the server behind it did the work. A server that turns a request
/// away with 503 says when to come back, and a router that has given up on one does not.
pub fn hides_outcome(status: u16, has_retry_after: bool) -> bool {
    matches!(status, 502 | 504 | 520..=524) || (status == 503 && !has_retry_after)
}

/// The wait that a reply asks for, up to `LONGEST_PAUSE`.
pub fn retry_after(headers: &reqwest::header::HeaderMap) -> Option<Duration> {
    asked_wait(headers).map(|wait| wait.min(LONGEST_PAUSE))
}

/// Milliseconds, seconds, or a date.
fn asked_wait(headers: &reqwest::header::HeaderMap) -> Option<Duration> {
    let milliseconds = headers.get("retry-after-ms").and_then(|told| told.to_str().ok()?.parse::<f64>().ok());
    if let Some(Ok(wait)) = milliseconds.map(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1e3)) {
        return Some(wait);
    }
    let told = headers.get(reqwest::header::RETRY_AFTER)?.to_str().ok()?;
    let until_date =
        || Some(jiff::fmt::rfc2822::parse(told).ok()?.timestamp().as_second() as f64 - super::now().seconds());
    Duration::try_from_secs_f64(told.parse().ok().or_else(until_date)?.max(0.0)).ok()
}
