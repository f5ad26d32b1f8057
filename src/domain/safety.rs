//! What may be done about a call whose outcome nobody knows.

use super::named_enum;

named_enum! {
    /// It has no default: a person, or the tool's author, must say.
    Safety {
        /// Free, quick and without effect, so that its intent needs no commit of its own.
        Local = "local",
        /// It reaches outside, and may be sent again.
        Repeatable = "repeatable",
        /// It has an effect, which its receiver makes once however often it is sent under one key.
        Idempotent = "idempotent",
        /// It is sent once for each permission.
        Once = "once",
    }
}

impl Safety {
    pub fn declared(replay_safe: bool) -> Self {
        if replay_safe { Self::Repeatable } else { Self::Once }
    }

    pub fn has_effect(self) -> bool {
        matches!(self, Self::Idempotent | Self::Once)
    }

    pub fn is_replay_safe(self) -> bool {
        self != Self::Once
    }
}
