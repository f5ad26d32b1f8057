//! Reading a program together with the files of its own that it imports.

use std::path::{Path, PathBuf};

use super::{names::Names, parse, with_deep_stack};
use crate::{
    domain::{
        Code, EngineRemedy, Error, Result,
        task::{Module, Program},
    },
    os::{self, files},
    sandbox,
};

/// `-` is standard input, whose imports are looked for in the current folder.
pub fn read(file: &Path) -> Result<Program> {
    let is_stdin = file == Path::new("-");
    // A pipe or a terminal holds another program each time.
    let real = file.canonicalize().ok().filter(|real| !is_stdin && real.is_file());
    let mut program = Program {
        file: if is_stdin { "stdin.py".into() } else { file.display().to_string() },
        source: files::read_source(file)?,
        path: real.map(|real| real.display().to_string()),
        ..Program::default()
    };
    require_python(&program)?;
    let folders = [file.parent().unwrap_or(Path::new("")).to_owned()].into_iter().chain(own_python_path()?);
    let folders: Vec<_> = folders.collect();
    let mut wanted = imported_by(&program.source, "__main__", &program.file);
    while let Some(name) = wanted.pop() {
        let top = name.split('.').next().unwrap_or(&name);
        if program.modules.contains_key(&name) || top == "sq" || sandbox::MODULES.contains(&top) {
            continue;
        }
        let Some(module) = find(&folders, &name)? else { continue };
        wanted.extend(imported_by(&module.source, &name, &module.file));
        // A folder without `__init__.py` is a package as soon as something in it is imported.
        for (dot, _) in name.match_indices('.') {
            let package = &name[..dot];
            match find(&folders, package)? {
                Some(_) => wanted.push(package.to_owned()),
                None => {
                    _ = program
                        .modules
                        .insert(package.to_owned(), Module { file: package.to_owned(), source: String::new() })
                }
            }
        }
        program.modules.insert(name, module);
    }
    Ok(program)
}

/// A shell's script may well parse as Python, and then fail with words that help nobody.
fn require_python(program: &Program) -> Result<()> {
    let first_line = program.source.lines().next().unwrap_or("");
    let runs_python = ["python", "pypy", "uv", "sq", "pipx", "poetry"].iter().any(|word| first_line.contains(word));
    let is_for_a_shell = [".sh", ".bash", ".zsh"].iter().any(|end| program.file.ends_with(end));
    if is_for_a_shell || (first_line.starts_with("#!") && !runs_python && !program.file.ends_with(".py")) {
        let message = format!("{} is a script for a shell or another language, and sq runs Python", program.file);
        return Err(Error::new(Code::InvalidInput, message).remedy(EngineRemedy::WrapInPython(program.file.clone())));
    }
    Ok(())
}

fn imported_by(source: &str, module: &str, file: &str) -> Vec<String> {
    let survey = || Vec::from_iter(Names::of(parse(source).as_ref(), module, file).modules);
    source.contains("import").then(|| with_deep_stack(source.len(), survey)).flatten().unwrap_or_default()
}

/// The folders of `PYTHONPATH` that hold the repository's own code.
fn own_python_path() -> Result<Vec<PathBuf>> {
    let Some(search) = os::env("PYTHONPATH") else { return Ok(Vec::new()) };
    let root = files::project_root()?;
    let folders = std::env::split_paths(&search).flat_map(|folder| Path::new(".").join(folder).canonicalize());
    Ok(folders.filter(|folder| folder.starts_with(&root) && !folder.ends_with("site-packages")).collect())
}

fn find(folders: &[PathBuf], name: &str) -> Result<Option<Module>> {
    let bases = folders.iter().map(|folder| folder.join(name.replace('.', "/")));
    let found = bases
        .flat_map(|base| [base.join("__init__.py"), base.with_extension("py")])
        .find(|file| !name.is_empty() && !name.starts_with('.') && file.is_file());
    found.map(|file| Ok(Module { source: files::read_source(&file)?, file: file.display().to_string() })).transpose()
}
