//! A tasks file, read into cases.

use crate::program::source;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::grading::{Criterion, composed};
use crate::{
    config::document::{Document, Strings},
    domain::{Result, named_enum, task::Program, text, tool_result::Image},
    os::files,
};

named_enum! {
    Split { HeldIn = "held-in", HeldOut = "held-out" }
}

pub struct Dataset {
    pub cases: Vec<Case>,
    pub variants: Vec<PathBuf>,
    pub metadata: Value,
    pub digest: String,
    /// The tasks file and the programs that it names.
    pub files: Vec<PathBuf>,
}

pub struct Case {
    pub id: String,
    pub split: Split,
    pub work: Work,
    pub criteria: Vec<Criterion>,
    /// Changes with anything that defines the case, and not with how its file was saved.
    pub digest: String,
}

pub enum Work {
    Prompt { text: String, images: Vec<PathBuf> },
    Program(Box<Program>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    tasks: Vec<CaseSpec>,
    #[serde(default)]
    variants: Vec<Variant>,
    #[serde(default)]
    metadata: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Variant {
    spec: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseSpec {
    id: String,
    prompt: Option<String>,
    program: Option<PathBuf>,
    code: Option<String>,
    #[serde(default)]
    input: Value,
    #[serde(default, alias = "image")]
    images: Strings,
    split: Option<String>,
    pub expect_contains: Option<Strings>,
    pub expect_equals: Option<Value>,
    pub expect_regex: Option<Strings>,
    pub check: Option<String>,
    pub evaluator: Option<Evaluator>,
    #[serde(default, rename = "description")]
    _description: Value,
    #[serde(default, rename = "tags")]
    _tags: Value,
    #[serde(default, rename = "metadata")]
    _metadata: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluator {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub expected: Value,
}

impl Dataset {
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = Document::read(path)?;
        document.keep_spelling(|at| match at {
            ["tasks", _, "expect_contains" | "expect_regex", ..] => true,
            ["tasks", _, key] => ["id", "prompt", "code", "check", "expect_equals"].contains(key),
            _ => false,
        });
        let file: File = document.typed()?;
        if file.tasks.is_empty() {
            return Err(document.mistake(&["tasks"], "there are no tasks"));
        }
        let dir = path.parent().unwrap_or(Path::new(""));
        let mut dataset = Self {
            cases: Vec::new(),
            variants: file.variants.iter().map(|variant| beside(dir, &variant.spec)).collect(),
            metadata: file.metadata.into(),
            digest: format!("sha256:{}", text::json_digest(&document.value)),
            files: vec![path.to_owned()],
        };
        let mut ids = HashSet::new();
        for (at, spec) in file.tasks.into_iter().enumerate() {
            let mistake = |(key, problem): (&str, String)| document.mistake(&["tasks", &at.to_string(), key], &problem);
            if spec.id.trim().is_empty() || !ids.insert(spec.id.clone()) {
                return Err(mistake((
                    "id",
                    format!("each task needs an id of its own, and `{}` is empty or taken", spec.id),
                )));
            }
            dataset.files.extend(spec.program.as_ref().map(|program| beside(dir, program)));
            dataset.cases.push(case(&spec, &document.value["tasks"][at], dir).map_err(mistake)?);
        }
        Ok(dataset)
    }
}

/// A path is looked for beside the tasks file, and then from the working directory.
fn beside(dir: &Path, path: &Path) -> PathBuf {
    if !dir.join(path).exists() && path.exists() { path.to_owned() } else { dir.join(path) }
}

/// An error names its key.
fn case(spec: &CaseSpec, written: &Value, dir: &Path) -> Result<Case, (&'static str, String)> {
    let split = match spec.split.as_deref().unwrap_or("held-in").to_lowercase().replace('_', "-").as_str() {
        "held-in" | "heldin" | "in" | "train" | "training" => Split::HeldIn,
        "held-out" | "heldout" | "holdout" | "out" | "validation" | "test" => Split::HeldOut,
        other => return Err(("split", text::unknown("split", other, &["held-in", "held-out"]))),
    };
    let program = |code: Program| {
        Work::Program(Program { id: Program::DEFAULT_ID.into(), input: spec.input.clone(), ..code }.into())
    };
    let (work, contents) = match (&spec.prompt, &spec.program, &spec.code) {
        (Some(prompt), None, None) if !prompt.trim().is_empty() && spec.input.is_null() => {
            let images: Vec<_> = spec
                .images
                .0
                .iter()
                .filter_map(|image| std::path::absolute(beside(dir, Path::new(image))).ok())
                .collect();
            if images.len() > Image::MOST_PER_MESSAGE {
                return Err(("images", format!("a task takes at most {} images", Image::MOST_PER_MESSAGE)));
            }
            let digests = images.iter().map(|image| files::read_image(image).map(|image| text::sha256(image.data)));
            let digests = digests.collect::<Result<String>>().map_err(|error| ("images", error.message))?;
            (Work::Prompt { text: prompt.clone(), images }, digests)
        }
        (None, Some(file), None) if spec.images.0.is_empty() => {
            let read = source::read(&beside(dir, file)).map_err(|error| ("program", error.message))?;
            let contents = read.modules.values().fold(read.source.clone(), |all, module| all + &module.source);
            (program(Program { file: file.display().to_string(), ..read }), contents)
        }
        (None, None, Some(code)) if spec.images.0.is_empty() => (
            program(Program { file: format!("{}.py", spec.id), source: code.clone(), ..Program::default() }),
            String::new(),
        ),
        _ => {
            return Err((
                "id",
                "a task needs exactly one of `prompt` (with any `images`), `program` or `code` (with any `input`)"
                    .into(),
            ));
        }
    };
    Ok(Case {
        id: spec.id.clone(),
        split,
        work,
        criteria: Criterion::all_of(spec)?,
        digest: text::json_digest(&json!([written, contents])),
    })
}

impl Criterion {
    fn all_of(spec: &CaseSpec) -> Result<Vec<Self>, (&'static str, String)> {
        let texts = |key, Strings(texts): Strings| match texts.is_empty() || texts.iter().any(String::is_empty) {
            true => Err((key, "it is empty, so any reply would pass".to_owned())),
            false => Ok(texts.iter().map(|text| composed(text)).collect::<Vec<_>>()),
        };
        let mut criteria = Vec::new();
        if let Some(expected) = spec.expect_contains.clone() {
            criteria.push(Self::Contains(texts("expect_contains", expected)?));
        }
        criteria.extend(spec.expect_equals.clone().map(Self::Equals));
        if let Some(patterns) = spec.expect_regex.clone() {
            let compiled =
                texts("expect_regex", patterns)?.iter().map(|pattern| Regex::new(pattern)).collect::<Result<_, _>>();
            criteria.push(Self::Matches(compiled.map_err(|cause| ("expect_regex", cause.to_string()))?));
        }
        if let Some(evaluator) = &spec.evaluator {
            criteria.push(match (evaluator.kind.as_str(), &evaluator.expected) {
                ("contains", expected) => Self::Contains(texts(
                    "evaluator",
                    Strings::deserialize(expected).map_err(|cause| ("evaluator", cause.to_string()))?,
                )?),
                ("decision", Value::Object(expected)) if !expected.is_empty() => Self::Decision(expected.clone()),
                ("decision", _) => {
                    return Err(("evaluator", "`expected` must map at least one key to its value".into()));
                }
                (other, _) => {
                    return Err(("evaluator", text::unknown("evaluator type", other, &["contains", "decision"])));
                }
            });
        }
        criteria.extend(spec.check.clone().map(Self::Check));
        Ok(criteria)
    }
}
