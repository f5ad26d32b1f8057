//! What the names in one file stand for, as far as its imports tell. Scopes are not told apart: a name that is also
//! assigned anywhere stands for nothing known, and is left alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use ruff_python_ast::{
    Expr, ExprContext, ModModule, Parameter, Stmt, StmtImportFrom,
    visitor::{self, Visitor},
};

#[derive(Default)]
pub struct Names {
    /// The package that relative imports start from.
    package: String,
    /// Each imported name's dotted path.
    imported: HashMap<String, String>,
    assigned: HashSet<String>,
    /// Every module that an import may mean.
    pub modules: BTreeSet<String>,
    /// Names that `global` declares, and attributes that are assigned to.
    pub rebound: HashSet<String>,
    /// Methods and fields.
    of_classes: HashSet<String>,
    /// Each function's name, with what it calls.
    callees: Vec<(String, Expr)>,
    functions: Vec<String>,
}

impl Names {
    pub fn of(tree: Option<&ModModule>, module: &str, file: &str) -> Self {
        let is_package = file.ends_with("__init__.py");
        let package = if is_package { module } else { module.rsplit_once('.').map_or("", |(parent, _)| parent) };
        let mut names = Self { package: package.into(), ..Self::default() };
        if let Some(tree) = tree {
            names.visit_body(&tree.body);
        }
        names
    }

    /// The dotted path of a name or of its attributes, such as `sys.exit` or `open`.
    pub fn path_of(&self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::Name(name) if self.assigned.contains(name.id.as_str()) => None,
            Expr::Name(name) => {
                Some(self.imported.get(name.id.as_str()).cloned().unwrap_or_else(|| name.id.to_string()))
            }
            Expr::Attribute(attribute) => {
                let is_imported =
                    |base: &Expr| base.as_name_expr().is_none_or(|name| self.imported.contains_key(name.id.as_str()));
                let owner = self.path_of(&attribute.value)?;
                is_imported(&attribute.value).then(|| format!("{owner}.{}", attribute.attr))
            }
            _ => None,
        }
    }

    /// Whether the file gives some object, or itself, an attribute of this name.
    pub fn defines(&self, attribute: &str) -> bool {
        self.rebound.contains(attribute) || self.of_classes.contains(attribute)
    }

    /// The absolute name of the module that a `from` import reads.
    pub fn module_of(&self, import: &StmtImportFrom) -> String {
        let mut parts: Vec<_> = self.package.split('.').filter(|part| import.level > 0 && !part.is_empty()).collect();
        parts.truncate((parts.len() + 1).saturating_sub(import.level as usize));
        parts.extend(import.module.as_deref());
        parts.join(".")
    }

    /// Each function's name, with each expression that it calls.
    pub fn calls_by_function(&self) -> impl Iterator<Item = (&str, &Expr)> {
        self.callees.iter().map(|(function, callee)| (function.as_str(), callee))
    }
}

/// The last word of what is called: `deploy` for `helpers.deploy`.
pub fn last_word(callee: &Expr) -> Option<&str> {
    match callee {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => Some(&attribute.attr),
        _ => None,
    }
}

impl Visitor<'_> for Names {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let top = alias.name.split('.').next().unwrap_or(&alias.name);
                    let (name, path) = alias.asname.as_deref().map_or((top, top), |name| (name, &alias.name));
                    self.imported.insert(name.into(), path.into());
                    self.modules.insert(alias.name.to_string());
                }
            }
            Stmt::ImportFrom(import) => {
                let module = self.module_of(import);
                for alias in &import.names {
                    let path = format!("{module}.{}", alias.name);
                    self.imported.insert(alias.asname.as_ref().unwrap_or(&alias.name).to_string(), path.clone());
                    self.modules.insert(path);
                }
                self.modules.insert(module);
            }
            Stmt::Global(global) => self.rebound.extend(global.names.iter().map(ToString::to_string)),
            Stmt::ClassDef(class) => {
                self.assigned.insert(class.name.to_string());
                self.of_classes.extend(class.body.iter().filter_map(defined_name).map(str::to_owned));
            }
            Stmt::Try(block) => {
                let caught = block.handlers.iter().filter_map(|handler| handler.as_except_handler()?.name.as_ref());
                self.assigned.extend(caught.map(ToString::to_string));
            }
            Stmt::FunctionDef(function) => {
                self.assigned.insert(function.name.to_string());
                self.functions.push(function.name.to_string());
                visitor::walk_stmt(self, statement);
                self.functions.pop();
                return;
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_parameter(&mut self, parameter: &Parameter) {
        self.assigned.insert(parameter.name.to_string());
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) if name.ctx == ExprContext::Store => _ = self.assigned.insert(name.id.to_string()),
            Expr::Attribute(attribute) if attribute.ctx == ExprContext::Store => {
                _ = self.rebound.insert(attribute.attr.to_string())
            }
            Expr::Call(call)
                if let Some(function) = self.functions.last()
                    && is_dotted_name(&call.func) =>
            {
                self.callees.push((function.clone(), Expr::clone(&call.func)));
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

fn defined_name(statement: &Stmt) -> Option<&str> {
    match statement {
        Stmt::FunctionDef(function) => Some(&function.name),
        Stmt::AnnAssign(field) => Some(&field.target.as_name_expr()?.id),
        Stmt::Assign(field) => Some(&field.targets.first()?.as_name_expr()?.id),
        _ => None,
    }
}

fn is_dotted_name(expression: &Expr) -> bool {
    match expression {
        Expr::Attribute(attribute) => is_dotted_name(&attribute.value),
        other => other.is_name_expr(),
    }
}
