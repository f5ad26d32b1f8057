//! Running code to its end, with a host that answers what it asks for.

use monty_pool::{ResumeValue, TurnEvent};
use monty_types::MontyObject;

use super::{Halt, Host, HostCall, Raise, Session, Start, os_calls, session::Turn, values};
use crate::domain::text;

impl Session {
    pub fn run(&mut self, start: Start, host: &mut dyn Host) -> Result<MontyObject, Halt> {
        let mut event = self.turn(Turn::Start(start))?;
        loop {
            let turn = match event.ok_or_else(|| Halt::Crashed("the snapshot holds no running code".into()))? {
                TurnEvent::Complete(value) => return Ok(value),
                TurnEvent::FunctionCall { function_name: name, args: arguments, position, .. } => {
                    let answer = if host.functions().contains(&name.as_str()) {
                        host.call(self, HostCall { name, position: position.into(), arguments })?
                    } else {
                        Err(unknown_function(&name, &host.functions()))
                    };
                    Turn::Resume(answer.map_or_else(
                        |raise| ResumeValue::Error(raise.into()),
                        |value| ResumeValue::Return(values::from_json(value)),
                    ))
                }
                TurnEvent::OsCall { function_name, args, position, .. } => {
                    event = self.turn(Turn::FromMounts)?;
                    if event.is_some() {
                        continue;
                    }
                    Turn::Resume(os_calls::answer(self, host, &function_name, &args, position.into())?)
                }
                TurnEvent::NameLookup { name, .. } => {
                    Turn::Name(host.functions().contains(&name.as_str()).then(|| MontyObject::function(name, None)))
                }
                TurnEvent::ResolveFutures { .. } => {
                    return Err(Halt::Crashed("the code awaits a future that no host made".into()));
                }
            };
            event = self.turn(turn)?;
        }
    }
}

fn unknown_function(name: &str, functions: &[&str]) -> Raise {
    // The runtime's own are not for programs.
    let functions = &Vec::from_iter(functions.iter().copied().filter(|name| !name.starts_with("_sq_")));
    let advice = match text::nearest(name, functions) {
        _ if functions.is_empty() => String::new(),
        Some(nearest) => format!(". Did you mean `{nearest}`? The host functions are: {}", functions.join(", ")),
        None => format!(". The host functions are: {}", functions.join(", ")),
    };
    Raise::new("NameError", format!("name '{name}' is not defined{advice}"))
}
