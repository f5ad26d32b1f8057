//! The names of orders, tasks and calls, each a type of its own so that one cannot stand in for another.

use std::{borrow::Borrow, fmt, ops::Deref};

use serde::{Deserialize, Serialize};

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.to_owned())
            }
        }
    };
}

id_type!(
    /// Unique in its store.
    OrderId
);
id_type!(
    /// Unique in its order.
    TaskId
);
id_type!(
    /// Unique in its task. Only the host assigns one.
    CallId
);

id_type!(
    /// Git's name for the whole content of a folder.
    TreeId
);

impl CallId {
    /// The id of a batch's entry, by its index.
    pub fn child(&self, at: usize) -> Self {
        Self(format!("{self}/{}", at + 1))
    }
}

/// For a field in which scripts expect `""` where there is no task.
pub mod blank_for_none {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::TaskId;

    pub fn serialize<S: Serializer>(id: &Option<TaskId>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(id.as_deref().unwrap_or(""))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TaskId>, D::Error> {
        Ok(Some(TaskId::deserialize(deserializer)?).filter(|id| !id.is_empty()))
    }
}
