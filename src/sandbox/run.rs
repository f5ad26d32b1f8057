//! Running code to its end, with a host that answers what it asks for.

use monty_pool::{ResumeValue, TurnEvent};
use monty_types::MontyObject;

use super::{Halt, Host, HostCall, Session, Start, os_calls, session::Turn, values};
use crate::domain::{
    Cause,
    raise::{Answer, Raise},
    text,
};

impl Session {
    pub fn run(&mut self, start: Start, host: &mut dyn Host) -> Result<MontyObject, Halt> {
        let mut event = self.turn(Turn::Start(start))?;
        loop {
            let turn = match event.ok_or_else(|| Halt::Crashed("the snapshot holds no running code".into()))? {
                TurnEvent::Complete(value) => return Ok(value),
                TurnEvent::FunctionCall { function_name: name, args: arguments, position, call_id: id, .. } => {
                    let answer = if host.functions().contains(&name.as_str()) {
                        match host.call(self, HostCall { id, name, position: position.into(), arguments }) {
                            Err(error) if error.cause() == Some(&Cause::Cleanup) => Err(Raise::cancellation()),
                            answer => answer?,
                        }
                    } else {
                        Err(unknown_function(&name, &host.functions()))
                    };
                    Turn::Resume(if host.is_pending(id) { ResumeValue::Future } else { resume_value(answer) })
                }
                TurnEvent::OsCall { function_name, args, position, call_id, .. } => {
                    event = self.turn(Turn::FromMounts)?;
                    if event.is_some() {
                        continue;
                    }
                    Turn::Resume(match os_calls::answer(self, host, call_id, &function_name, &args, position.into()) {
                        Err(error) if error.cause() == Some(&Cause::Cleanup) => {
                            resume_value(Err(Raise::cancellation()))
                        }
                        answer => answer?,
                    })
                }
                TurnEvent::NameLookup { name, .. } => {
                    Turn::Name(host.functions().contains(&name.as_str()).then(|| MontyObject::function(name, None)))
                }
                TurnEvent::ResolveFutures { pending_call_ids, .. } => {
                    let answers = host.resolve(self, &pending_call_ids)?;
                    if answers.is_empty() {
                        return Err(Halt::Crashed("the code awaits a future that no host made".into()));
                    }
                    Turn::Futures(answers.into_iter().map(|(id, answer)| (id, resume_value(answer))).collect())
                }
            };
            event = self.turn(turn)?;
        }
    }
}

fn resume_value(answer: Answer) -> ResumeValue {
    answer.map_or_else(|raise| ResumeValue::Error(raise.into()), |value| ResumeValue::Return(values::from_json(value)))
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
