//! What it means when a program stops short of its last line.

use monty_types::{ExcType, MontyException, MontyObject};

use crate::{
    domain::{Code, Error, Result, RunRemedy, limit::Limit, limits::Limits, text},
    program::{
        ending::{exit_error, program_error},
        source::{Bundle, Dialect, advice},
    },
    sandbox::Halt,
};

/// `Ok` is the value of a program that ended with `sys.exit(0)`.
pub fn of_halt(halt: Halt, bundle: &Bundle, dialect: Dialect, limits: &Limits) -> Result<MontyObject> {
    match halt {
        Halt::Raised(raised) if raised.exc_type() == ExcType::SystemExit && dialect == Dialect::Full => exit(&raised),
        Halt::Raised(raised) => Err(of_exception(&bundle.in_own_files(&raised))),
        other => Err(of_stop(other, limits)),
    }
}

pub fn of_stop(halt: Halt, limits: &Limits) -> Error {
    match halt {
        Halt::Raised(raised) => of_exception(&raised),
        Halt::OutOfMemory => limits.reached(Limit::Memory, "the program's memory"),
        Halt::OutOfCompute => limits.reached(Limit::ComputeSeconds, "the program's computing time"),
        Halt::Crashed(cause) => Error::new(Code::InterpreterCrashed, format!("the interpreter crashed: {cause}"))
            .remedy(RunRemedy::RunAgain),
        Halt::Host(error) => error,
    }
}

/// As in CPython, a status counts modulo 256, and anything else is a message that goes with the status 1.
fn exit(raised: &MontyException) -> Result<MontyObject> {
    let said = raised.message().unwrap_or("0");
    let (status, message) = match said.parse::<i64>() {
        Ok(number) => (number as u8, format!("the program exited with {number}")),
        Err(_) => (1, said.to_owned()),
    };
    match status {
        0 => Ok(MontyObject::none()),
        status => Err(exit_error(status, &message)),
    }
}

fn of_exception(raised: &MontyException) -> Error {
    let advice = advice::for_exception(raised).map_or(String::new(), |advice| format!("\n{advice}"));
    let error =
        program_error(&raised.summary(), Some(&format!("{}{advice}", text::abbreviate(&raised.to_string(), 20_000))));
    // A cancellation is no fault of the program's.
    if raised.exc_type() == monty_types::ExcType::KeyboardInterrupt {
        Error { remedies: Vec::new(), ..error }
    } else {
        error
    }
}
