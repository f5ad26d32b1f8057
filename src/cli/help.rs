//! `--help` with the commands in groups, for which clap has no setting.

use clap::{Command, CommandFactory};

use super::Cli;

/// Each heading, and the first of its commands. The others follow in the order of their declaration.
type Groups<'a> = &'a [(&'a str, &'a str)];

const OF_SQ: Groups =
    &[("Run a program", "run"), ("Look after runs", "work"), ("Share a server", "serve"), ("Work with models", "eval")];
const OF_WORK: Groups = &[
    ("Make work", "create"),
    ("See what happens", "list"),
    ("Answer, repair or stop it", "allow"),
    ("Review and merge", "check"),
    ("Run workers", "worker"),
    ("Be a worker of your own", "claim"),
    ("Keep house", "gc"),
];

pub fn command() -> Command {
    grouped(whole(), OF_SQ).mut_subcommand("work", |work| grouped(work, OF_WORK))
}

/// A command's arguments and description are otherwise made only when it is the one that was typed.
pub fn whole() -> Command {
    let mut command = Cli::command();
    command.build();
    command
}

fn grouped(command: Command, groups: Groups) -> Command {
    let heading_at = |member: &Command| groups.iter().find(|(_, first)| *first == member.get_name());
    let members: Vec<_> = command.get_subcommands().cloned().collect();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for group in members.chunk_by(|_, next| heading_at(next).is_none()) {
        let (heading, _) = heading_at(&group[0]).expect("the first command begins a group");
        let list = Command::new("").subcommands(group).disable_help_subcommand(true).max_term_width(110);
        template += &format!("\n{heading}:\n{}", list.help_template("{subcommands}").render_help());
    }
    command.help_template(template + "\nOptions:\n{options}")
}
