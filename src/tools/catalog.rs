//! Which tools there are, and which of them a caller is offered.

use std::sync::LazyLock;

use super::{
    Caller, Spec, Toolbox, builtin,
    tool::{Listed, View},
};
use crate::domain::tool_names::ToolName;

/// By either of its names.
pub fn built_in(name: &str) -> Option<&'static Listed> {
    builtin::ALL.iter().find(|listed| listed.spec.names.is_called(name))
}

pub fn canonical(name: &str) -> &str {
    built_in(name).map_or(name, |listed| &listed.spec.name)
}

fn is_library(listed: &Listed) -> bool {
    listed.spec.names.is_library() && built_in(&listed.spec.name).is_some()
}

/// What harnesses and policies may name.
pub fn names() -> &'static [ToolName] {
    static NAMES: LazyLock<Vec<ToolName>> =
        LazyLock::new(|| builtin::ALL.iter().map(|listed| listed.spec.names.clone()).collect());
    &NAMES
}

impl Toolbox {
    pub(super) fn offered_tools(&self) -> impl Iterator<Item = &Listed> {
        builtin::ALL
            .iter()
            .chain(&self.extensions.tools)
            .filter(|listed| !is_library(listed) && listed.tool.is_offered(self))
    }

    /// By either of its names.
    pub(super) fn offered_tool(&self, name: &str) -> Option<&Listed> {
        self.tool(name).filter(|listed| listed.tool.is_offered(self))
    }

    pub(super) fn tool(&self, name: &str) -> Option<&Listed> {
        built_in(name).or_else(|| self.extensions.tools.iter().find(|listed| listed.spec.name == name))
    }

    /// As this caller knows them.
    pub fn offered(&self) -> Vec<&Spec> {
        self.offered_tools().map(|listed| self.callers_spec(listed)).collect()
    }

    pub fn spec(&self, name: &str) -> Option<&Spec> {
        self.offered_tool(name).map(|listed| self.callers_spec(listed))
    }

    pub(super) fn callers_spec<'a>(&self, listed: &'a Listed) -> &'a Spec {
        self.callers_view(listed).map_or(&listed.spec, |view| &view.spec)
    }

    pub(super) fn callers_view<'a>(&self, listed: &'a Listed) -> Option<&'a View> {
        let uses_workbench_names =
            self.caller == Caller::Bridge || (self.caller == Caller::Model && self.harness.is_workbench);
        if uses_workbench_names { listed.workbench.as_ref() } else { None }
    }
}
