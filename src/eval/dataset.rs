//! An evaluation's file, read into cases: those that it lists, and one for each row of its dataset.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    criteria::{Criterion, Evaluator, Judge},
    rows::{self, Row},
    template::Filler,
};
use crate::{
    config::{
        document::{Document, Mistakes, Strings},
        harness::ModelPolicy,
    },
    domain::{Code, Error, Remedy, Result, named_enum, task::Program, text, tool_result::Image},
    os::files,
    program::source,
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
    pub settings: Settings,
}

/// What the file sets in place of each harness.
#[derive(Default)]
pub struct Settings {
    pub model_policy: Option<ModelPolicy>,
    pub system_prompt: Option<String>,
    /// `None` if it sets nothing.
    pub digest: Option<String>,
}

/// A key of a case, and what is wrong with it.
pub(super) type Flaw = (&'static str, String);

#[derive(Clone)]
pub struct Case {
    pub id: String,
    /// From 1.
    pub repeat: u32,
    /// How many earlier cases have the same prompt.
    pub twins_before: usize,
    /// Its row, or else its own keys, for graders.
    pub fields: Arc<Value>,
    pub split: Split,
    pub work: Work,
    pub criteria: Vec<Criterion>,
    /// Changes with anything that defines the case, and not with how its file was saved.
    pub digest: String,
}

#[derive(Clone)]
pub enum Work {
    Prompt { text: String, images: Vec<PathBuf> },
    Program(Box<Program>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    tasks: Vec<CaseSpec>,
    dataset: Option<Source>,
    case: Option<Map<String, Value>>,
    model_policy: Option<ModelPolicy>,
    system_prompt: Option<String>,
    #[serde(default)]
    variants: Vec<Variant>,
    #[serde(default)]
    metadata: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    path: PathBuf,
    limit: Option<NonZeroUsize>,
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
    pub expect_number: Option<Value>,
    pub tolerance: Option<f64>,
    pub python: Option<String>,
    pub judge: Option<Judge>,
    pub check: Option<Value>,
    pub evaluator: Option<Evaluator>,
    #[serde(default, rename = "description")]
    _description: Value,
    #[serde(default, rename = "tags")]
    _tags: Value,
    #[serde(default, rename = "metadata")]
    _metadata: Value,
}

impl Dataset {
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = Document::read(path)?;
        let unquoted = document.value.clone();
        document.keep_spelling(|at| match at {
            ["tasks", _, keys @ ..] | ["case", keys @ ..] => {
                matches!(
                    keys,
                    ["expect_contains" | "expect_regex", ..]
                        | ["id" | "prompt" | "code" | "check" | "python" | "expect_equals"]
                )
            }
            _ => false,
        });
        let file: File = document.typed()?;
        let dir = path.parent().unwrap_or(Path::new(""));
        let settings = [&document.value["model_policy"], &document.value["system_prompt"]];
        let mut dataset = Self {
            cases: Vec::new(),
            variants: file.variants.iter().map(|variant| beside(dir, &variant.spec)).collect(),
            metadata: file.metadata.into(),
            digest: format!("sha256:{}", text::json_digest(&document.value)),
            files: vec![path.to_owned()],
            settings: Settings {
                digest: settings.iter().any(|setting| !setting.is_null()).then(|| text::json_digest(&json!(settings))),
                model_policy: file.model_policy,
                system_prompt: file.system_prompt,
            },
        };
        let mut seen = Seen::default();
        for (at, spec) in file.tasks.iter().enumerate() {
            let written = &document.value["tasks"][at];
            let origin = Origin { written, unquoted: &unquoted["tasks"][at], dir, row: None };
            let made = case(spec, &origin).and_then(|case| seen.admit(case));
            dataset
                .cases
                .push(made.map_err(|(key, problem)| document.mistake(&["tasks", &at.to_string(), key], &problem))?);
            dataset.files.extend(spec.program.as_ref().map(|program| beside(dir, program)));
        }
        match (file.dataset, file.case) {
            (Some(source), Some(template)) => {
                let data = beside(dir, &source.path);
                let rows = rows::read(&data, source.limit.map_or(usize::MAX, NonZeroUsize::get))?;
                dataset.cases.extend(cases_of(&rows, template, &unquoted["case"], dir, &mut seen)?);
                dataset.digest = format!(
                    "sha256:{}",
                    text::sha256(dataset.cases.iter().fold(dataset.digest, |all, case| all + &case.digest))
                );
                dataset.files.push(data);
            }
            (Some(_), None) => {
                return Err(document.mistake(&["dataset"], "it needs a `case`, which says what to make of each row"));
            }
            (None, Some(_)) => return Err(document.mistake(&["case"], "it needs a `dataset`, whose rows fill it in")),
            (None, None) if dataset.cases.is_empty() => {
                return Err(document.mistake(&["tasks"], "there are no tasks, and no dataset"));
            }
            (None, None) => {}
        }
        Ok(dataset)
    }
}

impl Case {
    pub fn repeated(&self, repeat: u32) -> Self {
        // The first is the case itself, so that more repeats only add to an evaluation.
        let digest = if repeat == 1 { self.digest.clone() } else { text::sha256(format!("{}/{repeat}", self.digest)) };
        Self { repeat, digest, ..self.clone() }
    }

    /// Whether it looks at files, even with a model that has no tools.
    pub fn uses_workspace(&self) -> bool {
        matches!(self.work, Work::Program(_))
            || self.criteria.iter().any(|criterion| matches!(criterion, Criterion::Check(_)))
    }
}

#[derive(Default)]
struct Seen {
    ids: HashSet<String>,
    prompts: HashMap<String, usize>,
}

impl Seen {
    fn admit(&mut self, mut case: Case) -> Result<Case, Flaw> {
        if case.id.trim().is_empty() || !self.ids.insert(case.id.clone()) {
            return Err(("id", format!("each task needs an id of its own, and `{}` is empty or taken", case.id)));
        }
        if let Work::Prompt { text, .. } = &case.work {
            let count = self.prompts.entry(text::sha256(text)).or_default();
            case.twins_before = *count;
            *count += 1;
        }
        Ok(case)
    }
}

/// Where a case comes from.
struct Origin<'a> {
    written: &'a Value,
    /// As it was before numbers kept their spelling.
    unquoted: &'a Value,
    dir: &'a Path,
    row: Option<(&'a Row, &'a Filler)>,
}

fn cases_of(
    rows: &[Row],
    template: Map<String, Value>,
    unquoted: &Value,
    dir: &Path,
    seen: &mut Seen,
) -> Result<Vec<Case>> {
    let own_id = |row: &Row| {
        row.fields.get("id").map(|id| id.as_str().map_or_else(|| id.to_string(), |id| id.trim().to_owned()))
    };
    let has_own_ids =
        rows.iter().filter_map(own_id).filter(|id| !id.is_empty()).collect::<HashSet<_>>().len() == rows.len();
    let mut filler = Filler::new();
    let mut problems = Vec::new();
    let mut mistakes = Mistakes::default();
    let mut cases = Vec::new();
    for (row, number) in rows.iter().zip(1usize..) {
        filler.take_row(&row.fields);
        let made = filler.case(&template).and_then(|mut written| {
            if written["id"].is_null() {
                written["id"] = own_id(row).filter(|_| has_own_ids).unwrap_or_else(|| number.to_string()).into();
            }
            let spec: CaseSpec = Document::of("case", written.clone()).typed().map_err(|error| error.message)?;
            let origin = Origin { written: &written, unquoted, dir, row: Some((row, &filler)) };
            case(&spec, &origin)
                .and_then(|case| seen.admit(case))
                .map_err(|(key, problem)| format!("case.{key}: {problem}"))
        });
        match made {
            Ok(case) => cases.push(case),
            Err(problem) => {
                mistakes.add(
                    Error::new(Code::InvalidInput, format!("{}: {problem}", row.place)).remedy(Remedy::CorrectFile),
                );
                // The same fault in the first three rows is the template's.
                problems.push(problem);
                if cases.is_empty()
                    && matches!(problems.as_slice(), [first, second, third] if first == second && second == third)
                {
                    break;
                }
            }
        }
        if !mistakes.has_room() {
            break;
        }
    }
    mistakes.into_result().map(|()| cases)
}

/// A path is looked for beside the tasks file, and then from the working directory.
pub(super) fn beside(dir: &Path, path: &Path) -> PathBuf {
    if !dir.join(path).exists() && path.exists() { path.to_owned() } else { dir.join(path) }
}

fn case(spec: &CaseSpec, origin: &Origin) -> Result<Case, Flaw> {
    let Origin { written, unquoted, dir, row } = *origin;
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
        (Some(_), None, None) if spec.input.is_null() => return Err(("prompt", "it is empty".into())),
        _ => {
            return Err((
                "id",
                "a task needs exactly one of `prompt` (with any `images`), `program` or `code` (with any `input`)"
                    .into(),
            ));
        }
    };
    let criteria = Criterion::all_of(spec, &unquoted["expect_equals"], dir, row.map(|(_, filler)| filler))?;
    let graders = criteria
        .iter()
        .filter_map(|criterion| if let Criterion::Python(source) = criterion { Some(source.as_str()) } else { None });
    let contents = graders.fold(contents, |all, source| all + source);
    let fields = row.map(|(row, _)| Value::Object(row.fields.clone()));
    let definition: Value = [written.clone(), contents.into()].into_iter().chain(fields.clone()).collect();
    Ok(Case {
        id: spec.id.clone(),
        repeat: 1,
        twins_before: 0,
        fields: fields.unwrap_or_else(|| written.clone()).into(),
        split,
        work,
        criteria,
        digest: text::json_digest(&definition),
    })
}
