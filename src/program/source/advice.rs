//! What to write in place of the Python that the sandbox lacks.

use monty_types::{ExcType, MontyException};

use crate::sandbox;

pub const THROUGH_CPYTHON: &str = "CPython has it: `sq run` uses that where python3 is installed.";

/// Modules, and what stands in for them.
const MODULES: [(&[&str], &str); 11] = [
    (&["subprocess", "shlex"], "Use sq.run([\"program\", \"argument\"]), after `import sq`."),
    (
        &["requests", "httpx", "urllib", "urllib3", "http", "aiohttp", "socket"],
        "Use sq.http(\"GET\", url, params=…), after `import sq`.",
    ),
    (&["openai", "anthropic", "litellm"], "Use sq.ask(prompt), after `import sq`."),
    (&["yaml"], "Use json or tomllib."),
    (&["argparse", "click", "typer"], "Pass --arg NAME=TEXT to `sq run`, and read input[\"NAME\"]."),
    (&["glob", "fnmatch"], "Use pathlib: Path(\".\").glob(pattern)."),
    (&["shutil", "tempfile"], "Use pathlib's read_bytes, write_bytes and rename, or sq.run([\"cp\", …])."),
    (&["threading", "concurrent", "multiprocessing"], "Use `await sq.map(function, items)`, after `import sq`."),
    (&["tqdm"], "Use sq.progress(done, total), after `import sq`."),
    (&["dotenv", "getpass"], "Use sq.secret(name) with --allow-secret, or os.environ with --allow-env."),
    (&["enum"], "Use plain constants."),
];

/// Words in Monty's refusal, and the usual rewrite.
const SYNTAX: [(&str, &str); 6] = [
    ("yield", "Build a list and return it."),
    ("method decorators", "Write a plain method or function, and call it."),
    ("'del'", "Use `d.pop(key)` or `items.pop(index)`, or assign None."),
    (
        "inherit",
        "Use a class without a base, and hold the other object in a field. For errors, raise a built-in exception.",
    ),
    ("match", "Use if and elif."),
    ("import", "Import names one by one."),
];

pub fn for_module(module: &str) -> String {
    let top = module.split('.').next().unwrap_or(module);
    match MODULES.iter().find(|(names, _)| names.contains(&top)) {
        Some((_, advice)) => (*advice).to_owned(),
        None => format!("{THROUGH_CPYTHON} The modules here are: sq, logging, uuid, {}.", sandbox::MODULES.join(", ")),
    }
}

/// `refusal` is Monty's message about syntax that it does not support.
pub fn for_syntax(refusal: &str) -> Option<&'static str> {
    SYNTAX.iter().find(|(word, _)| refusal.contains(word)).map(|(_, advice)| *advice)
}

pub fn for_exception(raised: &MontyException) -> Option<String> {
    let message = raised.message().unwrap_or("");
    let line = raised.traceback().last().and_then(|frame| frame.preview_line.as_deref()).unwrap_or("");
    match raised.exc_type() {
        ExcType::ModuleNotFoundError => message.split('\'').nth(1).map(for_module),
        ExcType::NotImplementedError if message.contains("syntax parser") => for_syntax(message).map(str::to_owned),
        ExcType::KeyError if line.contains("environ[") => Some(format!(
            "A program sees only the variables that are granted: --allow-env={}",
            message.trim_matches('\'')
        )),
        _ => None,
    }
}
