//! What a model is told about the Python tools, derived from what is enforced.

use crate::{
    domain::{grant::GrantKind, limit::Limit, task::Engine},
    sandbox,
    tools::{Caller, Spec, Toolbox},
};

/// What each grant lets a program write.
const GRANTED: [(GrantKind, &str); 7] = [
    (GrantKind::Run, "sq.run([\"program\", \"argument\"]), with .stdout and .returncode"),
    (GrantKind::Net, "sq.http(\"GET\", url, params=…, json=…, headers=…), with .status, .text and .json()"),
    (GrantKind::Model, "sq.ask(prompt, model=…, schema=…)"),
    (GrantKind::Secret, "sq.secret(name), as a placeholder in headers and arguments"),
    (GrantKind::Write, "writing files"),
    (GrantKind::Read, "reading files outside the project"),
    (GrantKind::Env, "os.environ"),
];

/// The tool's own description, unless it is one that runs code.
pub fn of(spec: &Spec, tools: &Toolbox) -> String {
    match spec.name.as_str() {
        "python_program" => of_program(tools),
        "python_repl" => of_repl(tools),
        _ => spec.description.clone(),
    }
}

/// It names no remote tool, so that its size does not depend on how many there are.
pub fn of_program(tools: &Toolbox) -> String {
    format!(
        "Run a Python program that composes tools, and return what it prints and its last expression. {}\n{}\n\
         store(key, value) and load(key) keep small JSON values for later programs. A failed tool_call raises an exception.",
        subset(),
        functions(&tools.for_caller(Caller::Program))
    )
}

/// For a client of `sq mcp serve`, whose programs have the grants of its flags. It names servers, and none of their tools.
pub fn of_served_program(tools: &Toolbox, engine: Option<Engine>) -> String {
    let tools = tools.for_caller(Caller::Program);
    let mut lines = vec![
        "Run a Python program, and return what it prints and its last expression. A finished call is never repeated."
            .into(),
        match engine {
            Some(Engine::Cpython) => "It is CPython in a sandbox, with its standard library and installed packages. HTTP and subprocess need the grants of sq.http and sq.run.".into(),
            _ => format!(
                "It is a sandboxed subset of Python, with parts of these modules and no others: sq, logging, uuid, {}.\n{}",
                sandbox::MODULES.join(", "),
                sandbox::MISSING_SYNTAX
            ),
        },
        "open() and pathlib read the project's files. After `import sq`, only what is listed here is granted:".into(),
    ];
    for (kind, usage) in GRANTED {
        let scopes: Vec<_> = tools.grants.scopes(kind).collect();
        if tools.grants.has_whole(kind) {
            lines.push(format!("- {usage}"));
        } else if !scopes.is_empty() {
            lines.push(format!("- {usage}; only: {}", scopes.join(", ")));
        }
    }
    let servers: Vec<_> = tools.admitted_servers().map(|server| server.id.as_str()).collect();
    if !servers.is_empty() {
        lines.push(format!(
            "- sq.call(\"SERVER/TOOL\", **arguments), on these MCP servers: {}. Find their tools with tool_search.",
            servers.join(", ")
        ));
    }
    lines.push("- await sq.map(async_function, items, concurrency=8), with the awaitable twins in sq.aio".into());
    lines.push(functions(&tools));
    lines.push(
        "store(key, value) and load(key) keep small JSON values for later programs. A failed call raises an exception."
            .into(),
    );
    lines.join("\n")
}

pub fn of_repl(tools: &Toolbox) -> String {
    let plain = format!(
        "Run a snippet of Python, and return what it prints and its last expression. Nothing is kept between calls. {}",
        subset()
    );
    if !super::bridge::is_enabled() {
        return plain;
    }
    let functions = functions(&super::bridge::toolbox(tools));
    format!(
        "{plain}\n{functions}\ntool_evidence(invocation_id) returns a call's retained output. A failed call has success false, and an error."
    )
}

fn subset() -> String {
    format!(
        "It is a sandboxed subset of Python, with no files, network or processes, and these modules: {}.",
        sandbox::MODULES.join(", ")
    )
}

fn functions(tools: &Toolbox) -> String {
    let signature = |spec: &&Spec| {
        format!("{}({})", spec.name, spec.schema.parameters().map(|(name, _)| name).collect::<Vec<_>>().join(", "))
    };
    let [calls, parallel, seconds] =
        [Limit::Calls, Limit::Parallel, Limit::Seconds].map(|limit| tools.limits.get(limit));
    format!(
        "tool_call(name, arguments) returns a dict with success, output, details and structured_content. The tools: {}.\n\
         tool_search(query, limit=5) finds tools, with their schemas.\n\
         tool_parallel([{{\"name\": ..., \"arguments\": ...}}]) runs up to {parallel} file reads or searches at once.\n\
         At most {calls} calls and {seconds} seconds.",
        tools.offered().iter().map(signature).collect::<Vec<_>>().join(", ")
    )
}
