//! Makes `[id for id in ids]`, and `id = row` in a loop, mean what they do in Python.
//!
//! At the top level, Monty 1.4 compiles a built-in's name to the built-in even where a comprehension or a later line binds it. It
//! looks the name up properly once a function has mentioned it.

use std::collections::BTreeSet;

use monty_types::{BuiltinsFunctions, MontyType};

/// Code to run before `source`, if that needs any. A name too many, as from a comment, changes nothing.
pub fn prelude(source: &str) -> Option<String> {
    let mut in_target = false;
    let mut shadowed = BTreeSet::new();
    for word in source.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        match word {
            "for" => in_target = true,
            "in" => in_target = false,
            _ if in_target && is_built_in(word) => drop(shadowed.insert(word)),
            _ => {}
        }
    }
    let assigned = source.lines().filter_map(|line| line.split_once('=')).flat_map(|(targets, _)| targets.split(','));
    shadowed.extend(assigned.map(str::trim).filter(|name| is_built_in(name)));
    (!shadowed.is_empty()).then(|| format!("lambda: [{}]\nNone", Vec::from_iter(shadowed).join(", ")))
}

fn is_built_in(name: &str) -> bool {
    name == "iter" || name.parse::<BuiltinsFunctions>().is_ok() || MontyType::from_type_name(name).is_some()
}
