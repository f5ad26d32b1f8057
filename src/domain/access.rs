//! Who may use the server.

use serde::{Deserialize, Serialize};

use super::{Time, named_enum};

named_enum! {
    /// A viewer changes nothing.
    Rank { Viewer = "viewer", Operator = "operator" }
}

/// What a token stands for. The token itself is kept only as a digest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bearer {
    /// The actor of all that is done with it.
    pub name: String,
    pub role: Rank,
    pub created_at: Time,
    /// Made by `sq serve` for its first link, so that nobody has seen the token.
    pub is_from_link: bool,
}

named_enum! {
    /// What a browser presents in place of a token.
    Pass { Session = "session", Invitation = "invitation" }
}

impl Pass {
    pub fn lifetime_seconds(self) -> f64 {
        match self {
            Self::Session => 30.0 * 86_400.0,
            Self::Invitation => 3_600.0,
        }
    }
}
