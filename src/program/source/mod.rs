//! A program's source on its way to Monty: its imports are gathered, and what Monty lacks is rewritten in its terms.
//!
//! A rewrite never adds or removes a line. The runtime and imported files are run by `exec`, whose frames all have one
//! name, so each is pushed down by blank lines to a range of its own; a line or an offset then tells which file it is in.

pub mod advice;
mod effects;
mod imports;
mod laziness;
mod line_reading;
pub mod names;
mod recent;
mod rewrite;
pub mod survey;

use std::collections::BTreeSet;

use monty_types::{MontyException, StackFrame};
use ruff_python_ast::ModModule;
use serde_json::{Map, Value};

pub use self::{imports::read, rewrite::has_stand_in};
use self::{names::Names, rewrite::Rewriter};
use super::host::Place;
use crate::{
    domain::task::Program,
    sandbox::{EXEC_FILE, Position, Prelude, subprocess::STACK_BYTES},
};

const CORE: &str = include_str!("../runtime/core.py");
const MENDS: &str = "_sq_mends";
/// How the module `sq` finds its host under CPython. Here that name is bound already.
const BRIDGE_IMPORT: &str = "from ._bridge import _sq";
/// The modules that the host provides, each with its source.
pub const PROVIDED: [(&str, &str); 5] = [
    ("sq", include_str!("../python/sq/_api.py")),
    (MENDS, include_str!("../runtime/mends.py")),
    ("re", include_str!("../runtime/re.py")),
    ("logging", include_str!("../runtime/logging.py")),
    ("uuid", include_str!("../runtime/uuid.py")),
];
pub const SQ_STUB: &str = include_str!("../python/sq/__init__.pyi");

const BOOTSTRAP: &str = "\
_sq = {'sources': _sq_sources, 'host': _sq_host, 'input': _sq_input, 'results': _sq_results, 'tick': _sq_tick}
_sq['_sq'] = _sq
exec(_sq_core, _sq)
_sq_core = _sq_sources = _sq_host = _sq_input = _sq_results = _sq_tick = None";

/// A call in the source that the runtime reports by its number.
#[derive(Clone)]
struct Site {
    file: usize,
    line: u32,
    /// The function that it is in or, for the call of a helper, that it calls.
    function: Option<String>,
}

#[derive(Clone)]
struct File {
    name: String,
    original: String,
    rewritten: String,
    /// The offsets of the line ends in `rewritten`.
    line_ends: Vec<usize>,
    /// How many blank lines come before it.
    padding: usize,
}

/// The first file is the main one.
#[derive(Clone)]
pub struct Bundle {
    files: Vec<File>,
    sites: Vec<Site>,
    pub prelude: Option<Prelude>,
    pub warnings: Vec<String>,
}

/// Walking a syntax tree, and dropping one, takes a stack as deep as the source can nest.
pub fn with_deep_stack<T: Send>(source_bytes: usize, work: impl FnOnce() -> T + Send) -> Option<T> {
    let thread = std::thread::Builder::new().stack_size((STACK_BYTES * 4 + source_bytes * 256).min(4 << 30));
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).ok()?.join().ok())
}

/// `None` has a syntax error, which is Monty's to report.
pub fn parse(source: &str) -> Option<ModModule> {
    ruff_python_parser::parse_module(source).ok().map(|parsed| parsed.into_syntax())
}

/// Each file's module, name and source, the main file first.
fn units(program: &Program) -> impl Iterator<Item = (&str, &String, &String)> {
    let modules = program.modules.iter().map(|(name, module)| (name.as_str(), &module.file, &module.source));
    [("__main__", &program.file, &program.source)].into_iter().chain(modules)
}

pub fn line_ends(source: &str) -> Vec<usize> {
    source.match_indices('\n').map(|(at, _)| at).collect()
}

pub fn line_at(line_ends: &[usize], offset: usize) -> u32 {
    line_ends.partition_point(|end| *end < offset) as u32 + 1
}

impl File {
    fn new(name: &str, original: &str, rewritten: String) -> Self {
        Self { name: name.into(), original: original.into(), line_ends: line_ends(&rewritten), rewritten, padding: 0 }
    }
}

/// What a program has besides Python.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// A model's code, with only the bare host functions.
    Snippet,
    /// With `sq`, files and imports.
    Full,
}

impl Bundle {
    pub fn of(program: &Program, dialect: Dialect) -> Self {
        static RECENT: recent::Recent<Bundle> = recent::Recent::new();
        let rewrite = || with_deep_stack(program.code_bytes(), || Self::rewritten(program, dialect == Dialect::Full));
        let rewritten = if dialect == Dialect::Full { RECENT.get_or(program, rewrite) } else { rewrite() };
        rewritten.unwrap_or_else(|| Self::as_written(program))
    }

    fn as_written(program: &Program) -> Self {
        let files = vec![File::new(&program.file, &program.source, program.source.clone())];
        Self { files, sites: Vec::new(), prelude: None, warnings: Vec::new() }
    }

    fn rewritten(program: &Program, has_library: bool) -> Self {
        let units: Vec<_> = units(program).collect();
        let trees: Vec<_> = units.iter().map(|(.., source)| parse(source)).collect();
        let names: Vec<_> =
            units.iter().zip(&trees).map(|((module, file, _), tree)| Names::of(tree.as_ref(), module, file)).collect();
        let mut rewriter = Rewriter::new(program, &names, has_library);
        // A session's earlier snippets may have functions that load these.
        if !has_library {
            rewriter.provided.extend([MENDS, "re"]);
        }
        let mut files = Vec::new();
        for (at, ((_, file, source), tree)) in units.iter().zip(&trees).enumerate() {
            let rewritten =
                tree.as_ref().map_or_else(|| source.to_string(), |tree| rewriter.rewrite(at, file, source, tree));
            files.push(File::new(file, source, rewritten));
        }
        let needs_runtime = files.iter().any(|file| file.rewritten != file.original);
        let prelude = needs_runtime.then(|| prelude(program, &mut files[1..], &rewriter.provided));
        Self { files, sites: rewriter.sites, prelude, warnings: rewriter.warnings }
    }

    pub fn main(&self) -> &str {
        &self.files[0].rewritten
    }

    /// The imported file at a line or an offset of the code that `exec` ran. The runtime is in none.
    fn imported_at(&self, at: usize) -> Option<&File> {
        self.files[1..].iter().rev().find(|file| file.padding <= at)
    }

    /// `None` in the runtime, which says itself for whom it acts.
    pub fn place_of(&self, position: Position) -> Option<Place> {
        let offset = position.offset as usize;
        let file = if position.is_in_exec { self.imported_at(offset)? } else { &self.files[0] };
        let line = line_at(&file.line_ends, offset - file.padding);
        Some(Place { file: position.is_in_exec.then(|| file.name.clone()), line, ..Place::default() })
    }

    pub fn place_of_sites(&self, [site, helper]: [Option<usize>; 2]) -> Place {
        let Some(site) = site.and_then(|site| self.sites.get(site)) else { return Place::default() };
        let helper = helper.and_then(|helper| self.sites.get(helper)).filter(|helper| helper.function == site.function);
        Place {
            file: (site.file > 0).then(|| self.files[site.file].name.clone()),
            line: site.line,
            caller: helper.map(|helper| format!("{}:{}", self.files[helper.file].name, helper.line)),
            // Outside a function there is one way to a line.
            trail: if site.function.is_none() { "module".into() } else { String::new() },
        }
    }

    /// The exception with its frames in the program's own files, as they were written.
    pub fn in_own_files(&self, raised: &MontyException) -> MontyException {
        let frames = raised.traceback().iter().filter_map(|frame| self.own_frame(frame.clone())).collect();
        MontyException::with_traceback(raised.exc_type(), raised.message().map(str::to_owned), frames)
    }

    fn own_frame(&self, mut frame: StackFrame) -> Option<StackFrame> {
        let file =
            if frame.filename == EXEC_FILE { self.imported_at(frame.start.line as usize)? } else { &self.files[0] };
        frame.filename.clone_from(&file.name);
        frame.start.line = frame.start.line.saturating_sub(file.padding as u32);
        frame.end.line = frame.end.line.saturating_sub(file.padding as u32);
        let index = frame.start.line.saturating_sub(1) as usize;
        let span = (frame.end.line.saturating_sub(frame.start.line) + 1) as usize;
        let is_as_written =
            file.original.lines().skip(index).take(span).eq(file.rewritten.lines().skip(index).take(span));
        if !is_as_written || frame.preview_line.is_none() {
            frame.preview_line = file.original.lines().nth(index).map(Into::into);
            frame.hide_caret = true;
            frame.end = frame.start;
        }
        Some(frame)
    }
}

fn prelude(program: &Program, imported: &mut [File], provided: &BTreeSet<&str>) -> Prelude {
    let used = PROVIDED.iter().filter(|(name, _)| provided.contains(name));
    let mut sources: Map<_, _> =
        used.map(|(name, source)| ((*name).to_owned(), Value::from(source.replace(BRIDGE_IMPORT, "")))).collect();
    let mut padding = PROVIDED.iter().map(|(_, source)| source.len()).fold(CORE.len(), usize::max) + 1;
    for (name, file) in program.modules.keys().zip(imported) {
        file.padding = padding;
        sources.insert(name.clone(), ("\n".repeat(padding) + &file.rewritten).into());
        padding += file.rewritten.len() + 2;
    }
    Prelude {
        code: BOOTSTRAP,
        functions: Vec::new(),
        inputs: vec![
            ("_sq_core", CORE.into()),
            ("_sq_sources", sources.into()),
            ("_sq_input", Value::Null),
            ("_sq_results", Value::Null),
            ("_sq_tick", Value::Null),
        ],
    }
}
