//! `execution_policy.allowed_commands`: every command of a line must begin with the words of a listed one.

use super::{
    Toolbox,
    tool::{Refusal, not_allowed},
};

impl Toolbox {
    pub(super) fn require_allowed_line(&self, line: &str) -> Result<(), Refusal> {
        if self.harness.allowed_commands.is_empty() {
            return Ok(());
        }
        let commands = simple_commands(line).ok_or_else(|| {
            self.refuse_command("only plain commands, joined by `|`, `;`, `&&` or `||`, can be checked")
        })?;
        commands.iter().try_for_each(|words| self.require_allowed_command(words))
    }

    pub(super) fn require_allowed_command(&self, words: &[String]) -> Result<(), Refusal> {
        let allowed = &self.harness.allowed_commands;
        if allowed.is_empty() || words.is_empty() || allowed.iter().any(|start| words.starts_with(start)) {
            return Ok(());
        }
        Err(self.refuse_command(&format!("`{}` is not allowed", words.join(" "))))
    }

    fn refuse_command(&self, why: &str) -> Refusal {
        let allowed: Vec<_> = self.harness.allowed_commands.iter().map(|words| words.join(" ")).collect();
        not_allowed(format!("{why}; the harness's allowed_commands are: {}", allowed.join(", ")))
    }
}

/// The words of each command. `None` if the shell could read the line in another way than this does.
fn simple_commands(line: &str) -> Option<Vec<Vec<String>>> {
    let mut commands = vec![String::new()];
    let mut quote = None;
    let mut previous = ' ';
    for character in line.chars() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '$' | '`' | '\\') | (None, '(' | ')' | '#') => return None,
            (None, '<') if previous == '<' => return None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '&') if previous == '>' => {}
            (None, ';' | '|' | '&' | '\n') => {
                commands.push(String::new());
                previous = character;
                continue;
            }
            _ => {}
        }
        commands.last_mut()?.push(character);
        previous = character;
    }
    commands.iter().map(|command| shlex::split(command)).collect()
}

#[cfg(test)]
mod tests {
    use super::simple_commands;

    #[test]
    fn a_line_is_split_where_the_shell_would_split_it() {
        let programs = |line| {
            let commands = simple_commands(line)?;
            Some(commands.iter().filter_map(|words| words.first().cloned()).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(programs("a 2>&1 | b && c; d & e\nf").as_deref(), Some("a b c d e f"));
        assert_eq!(programs("a 'x; $(y)' \"p | q\"").as_deref(), Some("a"));
        for line in ["a $(b)", "a \"`b`\"", "a <(b)", "a \\' ; b \\'", "a # '\nb '", "a <<E", "a 'open"] {
            assert_eq!(programs(line), None, "{line}");
        }
    }
}
