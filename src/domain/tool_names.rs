//! The built-in tools as harnesses and policies speak of them.

use super::{budget::Risk, named_enum};

pub const APPROVE: &str = "sq.approve";
pub const CHILD: &str = "sq.child";
/// The tools behind Python's own file functions.
pub const FILE_READ: &str = "file.read";
pub const FILE_WRITE: &str = "file.write";

named_enum! {
    Group { Read = "read", Search = "search", Write = "write", Shell = "shell" }
}

#[derive(Debug, Clone)]
pub struct ToolName {
    pub name: String,
    /// What the workbench harness calls it.
    pub alias: String,
    pub groups: &'static [Group],
    /// The risks that its calls can have, the usual one first.
    pub risks: &'static [Risk],
    /// `None` if any argument can occur.
    pub arguments: Option<Vec<String>>,
}

impl ToolName {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || (self.alias == name && !self.is_library())
    }

    /// Whether it stands behind the module `sq` or Python's files. Such a tool is not offered by name, and its alias
    /// only lets a policy's rules for that other tool apply to it too.
    pub fn is_library(&self) -> bool {
        self.name.contains('.')
    }

    pub fn is_in(&self, group: Group) -> bool {
        self.groups.contains(&group)
    }
}
