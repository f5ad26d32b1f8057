//! MCP servers.

use crate::domain::{McpRemedy, remedy::LoginTarget, text::shell_word};

pub fn words(remedy: &McpRemedy) -> String {
    match remedy {
        McpRemedy::LogIn(target) => format!("Nothing ran. Log in, then run the same command: {}", login(target)),
        McpRemedy::CheckOauthSettings(target) => format!(
            "Check the server's `oauth` settings, and that its `url` is the resource that its metadata names. Then: {}",
            login(target)
        ),
        McpRemedy::LogOutFirst(server) => format!("To replace them, first: sq mcp logout {}", shell_word(server)),
        McpRemedy::LogInInstead(server) => format!("Log in: sq mcp login {}", shell_word(server)),
        McpRemedy::InspectLeftover(file) => {
            format!("It belongs to nobody. Look at it, then remove it or rename it to {}.", file.display())
        }
        McpRemedy::ListLogins => "See the servers that have one: sq mcp status".into(),
        McpRemedy::LogOutAndIn => "Remove them with `sq mcp logout SERVER`, then log in again.".into(),
        McpRemedy::FixServer => {
            "Nothing was sent. Fix the server (`sq mcp tools` tries it), then run the same command.".into()
        }
        McpRemedy::FixReplaySafeServer => {
            "It is replay-safe, so nothing is uncertain. Fix the cause, then run the same command.".into()
        }
        McpRemedy::StartFromClient => {
            "This command is for an MCP client to start. `sq mcp serve --help` shows how.".into()
        }
        McpRemedy::CorrectToolArguments => "Correct the arguments, then call it again.".into(),
        McpRemedy::CorrectAuthorizationHeader => {
            "Nothing ran. Correct the server's Authorization header, then run the same command.".into()
        }
        McpRemedy::CallAgainWithReuse => "Call it again with `reuse: true` to go on without repeating them.".into(),
    }
}

fn login(LoginTarget { server, scope, harness }: &LoginTarget) -> String {
    let mut command = format!("sq mcp login {}", shell_word(server));
    for scope in scope.iter().flat_map(|scopes| scopes.split_whitespace()) {
        command += &format!(" --scope {}", shell_word(scope));
    }
    if let Some(harness) = harness {
        command += &format!(" --harness {}", shell_word(harness));
    }
    command
}
