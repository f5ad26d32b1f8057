//! A case as its file has it, and what all its readers share.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    config::{document::Strings, harness::ModelPolicy},
    domain::named_enum,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseSpec {
    pub id: String,
    pub prompt: Option<String>,
    pub messages: Option<Value>,
    #[serde(default)]
    pub turns: Vec<String>,
    pub repo: Option<Value>,
    pub setup: Option<String>,
    pub hidden: Option<Value>,
    pub extract: Option<Extract>,
    pub program: Option<PathBuf>,
    pub code: Option<String>,
    #[serde(default)]
    pub input: Value,
    #[serde(default, alias = "image")]
    pub images: Strings,
    pub split: Option<String>,
    pub expect_contains: Option<Strings>,
    pub expect_equals: Option<Value>,
    pub expect_regex: Option<Strings>,
    pub expect_number: Option<Value>,
    pub expect_choice: Option<Value>,
    pub expect_any: Option<Strings>,
    pub tolerance: Option<f64>,
    pub python: Option<String>,
    pub judge: Option<Judge>,
    pub check: Option<Value>,
    pub evaluator: Option<Evaluator>,
    #[serde(default, rename = "description")]
    _description: Value,
    #[serde(default)]
    pub tags: Value,
    #[serde(default, rename = "metadata")]
    _metadata: Value,
}

named_enum! {
    Extract { Code = "code" }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judge {
    /// Without one, the model judges itself.
    pub model: Option<String>,
    pub rubric: String,
    /// Its lowest and its highest score. Without one, it says whether the reply passes.
    pub scale: Option<[f64; 2]>,
    /// The lowest score that passes. The default is any above the middle.
    pub pass_mark: Option<f64>,
    pub model_policy: Option<ModelPolicy>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluator {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub expected: Value,
}

/// A key of a case, and what is wrong with it.
pub(super) type Flaw = (&'static str, String);

/// A path is looked for beside the tasks file, and then from the working directory.
pub(super) fn beside(dir: &Path, path: &Path) -> PathBuf {
    if !dir.join(path).exists() && path.exists() { path.to_owned() } else { dir.join(path) }
}
