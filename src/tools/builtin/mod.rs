//! The built-in tools, one to a file.

use std::sync::LazyLock;

use super::tool::Listed;

macro_rules! built_in {
    ($($module:ident::$tool:ident,)+) => {
        $(pub mod $module;)+

        pub static ALL: LazyLock<Vec<Listed>> = LazyLock::new(|| vec![$(Listed::new($module::$tool)),+]);
    };
}

// In the order in which they are offered.
built_in! {
    read::Read,
    read_context_chunk::ReadContextChunk,
    grep::Grep,
    find::Find,
    ls::Ls,
    write::Write,
    edit::Edit,
    bash::Bash,
    mcp_search::McpSearch,
    mcp_call::McpCall,
    python_program::PythonProgram,
    python_repl::PythonRepl,
    file_read::FileRead,
    file_write::FileWrite,
    sq_run::SqRun,
    sq_http::SqHttp,
    sq_ask::SqAsk,
    sq_step::SqStep,
    sq_child::SqChild,
}
