//! Which job a command means. Two commands are the same job if they come to the same key here.

use std::path::Path;

use serde_json::json;

use super::{JobKey, schedule::Schedule, task::Program, text};

/// What a command says of its run.
pub struct Description<'a> {
    pub id: Option<&'a str>,
    pub repo: &'a Path,
    pub program: &'a Program,
    pub harness: &'a str,
    pub scope: Option<&'a str>,
}

impl Schedule {
    /// Whether it has that file or that code, whatever the input.
    pub fn runs(&self, repo: &Path, program: &Program) -> bool {
        let is_same_file = program.path.is_some() && self.program.path == program.path;
        self.order.repository == repo && (is_same_file || self.program.has_code_of(program))
    }
}

impl Description<'_> {
    /// The schedule whose job this is. With its scope, a run works from the same bookmark whatever its input.
    pub fn schedule<'a>(&self, schedules: &'a [Schedule]) -> Option<&'a Schedule> {
        let is_its_job = |schedule: &&Schedule| {
            let is_same_work = match self.scope {
                Some(scope) => schedule.order.scope.as_deref() == Some(scope),
                None => schedule.program.has_input_of(self.program),
            };
            self.id.is_none() && is_same_work && schedule.runs(self.repo, self.program)
        };
        schedules.iter().find(is_its_job)
    }

    pub fn key(&self, schedules: &[Schedule]) -> JobKey {
        if let Some(id) = self.id {
            return JobKey::of_id(id);
        }
        if let Some(schedule) = self.schedule(schedules) {
            return schedule.job();
        }
        let origin = self.program.path.clone().unwrap_or_else(|| text::sha256(&self.program.source));
        let mut identity = json!([self.repo, origin, self.program.input, self.harness]);
        if !self.program.args.is_empty() {
            identity = json!([identity, self.program.args]);
        }
        JobKey::of_command(&identity)
    }
}
