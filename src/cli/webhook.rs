use clap::{Args, builder::ArgPredicate};
use serde::Serialize;
use serde_json::json;

use super::{Context, Exit, arguments, output::table, run::Job};
use crate::domain::{
    Code, Error, Result,
    webhook::{self, Target},
};

commands! {
    Webhook { Add(Add), List(List), Remove(Remove) }
}

/// Have a signed POST to /hooks/NAME start a program, with its JSON as the input; the program is stored as it is now
#[derive(Args)]
#[command(mut_arg("file", |file| file.required(false).required_unless_present("signal").default_value_if("signal", ArgPredicate::IsPresent, "-")))]
pub struct Add {
    /// The webhook's name
    #[arg(value_parser = name)]
    name: String,
    #[command(flatten)]
    job: Job,
    /// The server's variable that holds the shared secret
    #[arg(long, value_name = "VAR")]
    secret: String,
    /// The field of the JSON that is the run's --id, such as release.tag_name
    #[arg(long, value_name = "FIELD", value_parser = arguments::name)]
    id_from: Option<String>,
    /// Start nothing, and send the JSON as this signal to the run with that id
    #[arg(long, value_name = "NAME", requires = "id_from", conflicts_with = "file", value_parser = arguments::name)]
    signal: Option<String>,
    /// Take the place of the webhook of this name, as after a change to the program
    #[arg(long)]
    replace: bool,
}

fn name(typed: &str) -> Result<String, String> {
    let is_plain = typed.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (is_plain && (1..=100).contains(&typed.len()))
        .then(|| typed.into())
        .ok_or("expected 1 to 100 letters, digits, - or _".into())
}

impl Add {
    fn run(self, context: &Context) -> Result<Exit> {
        // What is typed here by mistake is the secret itself, which a parser's error would print.
        let is_name =
            self.secret.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        if !is_name || self.secret.is_empty() {
            return Err(Error::new(Code::Usage, "--secret takes a variable's name, in capitals, and not its value")
                .hint("For example: --secret HOOK_SECRET"));
        }
        let target = match self.signal {
            Some(signal) => Target::Signal(signal),
            None => {
                let request = self.job.request(context)?;
                if !request.program.input.is_null() {
                    return Err(Error::new(Code::Usage, "each request's JSON is the input")
                        .hint("Pass what is fixed after `--`."));
                }
                if let Some(exit) = self.job.refusal(context, &request.program)? {
                    return Ok(exit);
                }
                let template = request.template();
                context.runner(Default::default())?.toolbox(&template.order, &template.task)?;
                Target::Start(template.into())
            }
        };
        let webhook = webhook::Webhook { name: self.name, secret: self.secret, id_from: self.id_from, target };
        if !context.store()?.add_webhook(&webhook, self.replace)? {
            let message = format!("there is a webhook `{}` already", webhook.name);
            return Err(Error::new(Code::InvalidInput, message).hint("Add --replace to take its place."));
        }
        let view = View::of(&webhook);
        context.show(&view, || format!("`sq serve` takes it at {}, if it has {} set.", view.path, webhook.secret))
    }
}

#[derive(Serialize)]
struct View<'a> {
    name: &'a str,
    path: String,
    secret_variable: &'a str,
    id_from: Option<&'a str>,
    file: Option<&'a str>,
    signal: Option<&'a str>,
}

impl<'a> View<'a> {
    fn of(webhook: &'a webhook::Webhook) -> Self {
        let (file, signal) = match &webhook.target {
            Target::Start(template) => (Some(template.program.file.as_str()), None),
            Target::Signal(name) => (None, Some(name.as_str())),
        };
        let path = format!("/hooks/{}", webhook.name);
        Self {
            name: &webhook.name,
            path,
            secret_variable: &webhook.secret,
            id_from: webhook.id_from.as_deref(),
            file,
            signal,
        }
    }
}

/// List webhooks
#[derive(Args)]
pub struct List {}

impl List {
    fn run(self, context: &Context) -> Result<Exit> {
        let webhooks = context.store()?.webhooks()?;
        let views: Vec<_> = webhooks.iter().map(View::of).collect();
        let row = |view: &View| {
            [
                view.name,
                &view.path,
                view.file.unwrap_or("-"),
                view.signal.unwrap_or("-"),
                view.id_from.unwrap_or("-"),
                view.secret_variable,
            ]
            .map(str::to_owned)
        };
        context.show(&views, || {
            table(["NAME", "PATH", "STARTS", "SIGNALS", "ID FROM", "SECRET"], views.iter().map(row), "No webhooks.")
        })
    }
}

/// Remove a webhook; its runs stay
#[derive(Args)]
pub struct Remove {
    /// The webhook
    name: String,
}

impl Remove {
    fn run(self, context: &Context) -> Result<Exit> {
        context.store()?.remove_webhook(&self.name)?;
        context
            .show(&json!({ "status": "removed", "name": self.name }), || format!("Removed the webhook {}.", self.name))
    }
}
