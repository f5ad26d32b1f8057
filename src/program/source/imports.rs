//! Reading a program together with the files beside it that it imports.

use std::path::{Path, PathBuf};

use super::{names::Names, parse, units, with_deep_stack};
use crate::{
    domain::{
        Result,
        task::{Module, Program},
    },
    os::files,
    sandbox,
};

/// Whether any of its files imports `sq`.
pub fn uses_library(program: &Program) -> bool {
    units(program).any(|(name, file, source)| imported_by(source, name, file).iter().any(|imported| imported == "sq"))
}

/// `-` is standard input, whose imports are looked for in the current folder.
pub fn read(file: &Path) -> Result<Program> {
    let is_stdin = file == Path::new("-");
    let mut program = Program {
        file: if is_stdin { "stdin.py".into() } else { file.display().to_string() },
        source: files::read_source(file)?,
        path: file.canonicalize().ok().filter(|_| !is_stdin).map(|path| path.display().to_string()),
        ..Program::default()
    };
    let folder = file.parent().unwrap_or(Path::new(""));
    let mut wanted = imported_by(&program.source, "__main__", &program.file);
    while let Some(name) = wanted.pop() {
        let top = name.split('.').next().unwrap_or(&name);
        if program.modules.contains_key(&name) || top == "sq" || sandbox::MODULES.contains(&top) {
            continue;
        }
        let Some(module) = find(folder, &name)? else { continue };
        wanted.extend(imported_by(&module.source, &name, &module.file));
        // A folder without `__init__.py` is a package as soon as something in it is imported.
        for (dot, _) in name.match_indices('.') {
            let package = &name[..dot];
            match find(folder, package)? {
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

fn imported_by(source: &str, module: &str, file: &str) -> Vec<String> {
    let survey = || Vec::from_iter(Names::of(parse(source).as_ref(), module, file).modules);
    source.contains("import").then(|| with_deep_stack(source.len(), survey)).flatten().unwrap_or_default()
}

fn find(folder: &Path, name: &str) -> Result<Option<Module>> {
    let base: PathBuf = folder.join(name.replace('.', "/"));
    let found = [base.join("__init__.py"), base.with_extension("py")]
        .into_iter()
        .find(|file| !name.is_empty() && !name.starts_with('.') && file.is_file());
    found.map(|file| Ok(Module { source: files::read_source(&file)?, file: file.display().to_string() })).transpose()
}
