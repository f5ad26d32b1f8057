//! Which engine runs a program, and why.

use super::source::survey::{Remark, Survey};
use crate::{
    domain::{
        Code, EngineRemedy, Error, Result,
        task::{Engine, Program},
    },
    tools::Toolbox,
};

use super::cpython::interpreter;

pub struct Choice {
    pub engine: Engine,
    pub reason: String,
    /// What Monty would get wrong, if it is Monty although it is not known to run the program rightly.
    pub differences: Vec<(Remark, &'static str)>,
}

/// What a person has said of the engine and the interpreter, in flags or in a harness.
#[derive(Clone, Copy)]
pub struct Wish<'a> {
    pub engine: Option<Engine>,
    pub python: Option<&'a std::path::Path>,
}

impl std::fmt::Display for Remark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{} uses {}", self.file, self.line, self.what)
    }
}

pub fn choose(program: &Program, tools: &Toolbox, wish: Wish) -> Choice {
    let asked = wish.engine.or(tools.harness.engine);
    if asked == Some(Engine::Cpython) {
        return Choice { engine: Engine::Cpython, reason: "it was asked for".into(), differences: Vec::new() };
    }
    let Survey { unknown, differences, lacks_a_module, .. } = Survey::of(program);
    let (engine, reason) = match (asked, unknown) {
        (Some(_), _) if wish.engine.is_some() => (Engine::Monty, "it was asked for".into()),
        (Some(_), _) => (Engine::Monty, format!("the harness {} has no other", tools.harness.name)),
        (None, None) => (Engine::Monty, "all that the program uses is known to work there as in CPython".into()),
        (None, Some(_))
            if !lacks_a_module && wish.python.is_none() && interpreter::find(None, &tools.home).is_err() =>
        {
            (Engine::Monty, "there is no `python3` on the PATH".into())
        }
        (None, Some(remark)) => {
            return Choice { engine: Engine::Cpython, reason: remark.to_string(), differences: Vec::new() };
        }
    };
    Choice { engine, reason, differences }
}

/// Refuses code that Monty would get wrong, before any of it runs.
pub fn require_no_differences(differences: &[(Remark, &str)]) -> Result<()> {
    if differences.is_empty() {
        return Ok(());
    }
    let lines = differences.iter().take(20).map(|(remark, instead)| format!("\n  {remark}. {instead}"));
    let message = format!("the sandbox would not run this as Python does:{}", String::from_iter(lines));
    Err(Error::new(Code::ProgramError, message).remedy(EngineRemedy::UseCpython))
}
