//! The errors with which a program ends itself.

use crate::domain::{Cause, Code, Error, RunRemedy, text};

pub fn program_error(summary: &str, traceback: Option<&str>) -> Error {
    let summary = text::abbreviate(summary, 2_000);
    let traceback = traceback.unwrap_or(&summary).to_owned();
    Error::new(Code::ProgramError, summary).because(Cause::Exception { traceback }).remedy(RunRemedy::FixProgram)
}

/// `sys.exit` with a status other than 0, and perhaps with words of the program's own.
pub fn exit_error(status: u8, said: &str) -> Error {
    Error::new(Code::ProgramError, text::abbreviate(said, 2_000))
        .because(Cause::Exit(status))
        .remedy(RunRemedy::FixProgram)
}
