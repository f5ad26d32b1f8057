//! Why a request has no result, and what that says about its fate.

use crate::domain::Error;

pub enum Failure {
    /// The server answered with an error.
    Refused(String),
    /// The request provably did not run.
    Unsent(Error),
    /// The server no longer knows our session, so the request did not run.
    SessionEnded,
    /// Nobody knows whether it ran.
    Lost(String),
}
