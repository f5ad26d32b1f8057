//! The limits on one program, and the two named sets of them.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Cause, Code, Error, RunRemedy,
    limit::{HigherLimit, Limit, MIB},
    named_enum, text,
};

named_enum! {
    Preset { Strict = "strict", Large = "large" }
}

impl Limit {
    fn in_preset(self, preset: Preset) -> u64 {
        let (strict, large) = match self {
            Self::Calls => (32, 1_000_000),
            Self::Parallel => (8, 256),
            Self::Seconds => (30, 3_600),
            Self::ComputeSeconds => (2, 300),
            Self::Memory => (32 * MIB, 1024 * MIB),
            Self::Checkpoint => (8 * MIB, 256 * MIB),
            Self::Payload => (64_000, 32 * MIB),
            Self::Text => (8_000, 16 * MIB),
            Self::WorkspaceFiles => (50_000, 500_000),
            Self::WorkspaceBytes => (256 * MIB, 4096 * MIB),
            Self::Turns => (50, 50),
        };
        if preset == Preset::Strict { strict } else { large }
    }
}

/// One `NAME=VALUE` setting.
#[derive(Debug, Clone, Copy)]
pub struct LimitSetting(pub Limit, pub u64);

impl FromStr for LimitSetting {
    type Err = String;

    fn from_str(setting: &str) -> Result<Self, String> {
        let (name, value) = setting.split_once('=').ok_or("expected NAME=VALUE, such as calls=100")?;
        let names: Vec<_> = Limit::ALL.iter().map(|limit| limit.name()).collect();
        let limit: Limit = name.parse().map_err(|_| text::unknown("limit", name, &names))?;
        Ok(Self(limit, limit.parse_value(value)?))
    }
}

/// What a harness or a command changes about the limits beneath it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LimitOverrides {
    pub preset: Option<Preset>,
    pub values: BTreeMap<Limit, u64>,
}

impl LimitOverrides {
    pub fn amend(&mut self, changes: &Self) {
        self.preset = changes.preset.or(self.preset);
        self.values.extend(&changes.values);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits([u64; Limit::ALL.len()]);

impl Limits {
    pub fn preset(preset: Preset) -> Self {
        Self(std::array::from_fn(|at| Limit::ALL[at].in_preset(preset)))
    }

    pub fn overridden(self, overrides: &LimitOverrides) -> Self {
        // The presets are for programs, and say nothing of a model's turns.
        let base =
            overrides.preset.map_or(self, |preset| Self::preset(preset).with(Limit::Turns, self.get(Limit::Turns)));
        overrides.values.iter().fold(base, |limits, (limit, value)| limits.with(*limit, *value))
    }

    pub fn with(mut self, limit: Limit, value: u64) -> Self {
        self.0[limit as usize] = value;
        self
    }

    pub fn get(&self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    pub fn size(&self, limit: Limit) -> usize {
        usize::try_from(self.get(limit)).unwrap_or(usize::MAX)
    }

    pub fn duration(&self, limit: Limit) -> Duration {
        Duration::from_secs(self.get(limit))
    }

    pub fn check(&self, limit: Limit, needed: usize, what: &str) -> Result<(), Error> {
        if needed > self.size(limit) { Err(self.reached_needing(limit, needed as u64, what)) } else { Ok(()) }
    }

    pub fn reached(&self, limit: Limit, what: &str) -> Error {
        self.reached_needing(limit, 0, what)
    }

    fn reached_needing(&self, limit: Limit, needed: u64, what: &str) -> Error {
        let current = self.get(limit);
        let higher = HigherLimit { limit, value: (current * 4).max(needed * 2) };
        let exceeded = format!("{what} exceeds the limit `{limit}` ({})", limit.show(current));
        Error::new(Code::LimitReached, format!("{exceeded}; raise it with {higher}"))
            .because(Cause::Limit { exceeded, higher })
            .remedy(RunRemedy::RaiseLimit(higher))
    }
}
