//! An evaluation's file, read into cases: those that it lists, and one for each row of its dataset.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    criteria::{Check, Criterion},
    prompt::Prompt,
    repository::{Files, Fingerprints},
    rows::{Row, Source},
    template::Filler,
    written::{CaseSpec, Flaw, beside},
};
use crate::{
    config::{
        document::{Document, Mistakes, Strings},
        harness::ModelPolicy,
    },
    domain::{Code, Error, FileRemedy, Result, named_enum, task::Program, text, tool_result::Image},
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
    /// The files and folders that tell the answers, which no agent is shown.
    pub answers: Vec<PathBuf>,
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
    /// The same, whatever its row's number.
    pub content_digest: String,
    /// Of what it asks, and not of how that is graded.
    pub work_digest: String,
    /// What makes it the same case in another run: the id that it was given, or else its row.
    pub identity: String,
    pub tags: Vec<String>,
    pub files: Arc<Files>,
    /// Whether its graders get the code in the reply's fence.
    pub extracts_code: bool,
}

#[derive(Clone)]
pub enum Work {
    Prompt(Prompt),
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
    /// The columns by whose values the scores are also given.
    #[serde(default)]
    group_by: Strings,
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

impl Dataset {
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = Document::read(path)?;
        let unquoted = document.value.clone();
        document.keep_spelling(|at| match at {
            ["tasks", _, keys @ ..] | ["case", keys @ ..] => {
                matches!(
                    keys,
                    ["expect_contains" | "expect_regex" | "expect_any" | "turns" | "repo", ..]
                        | ["id" | "prompt" | "code" | "check" | "python" | "expect_equals" | "setup"]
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
            answers: vec![path.to_owned()],
            settings: Settings {
                digest: settings.iter().any(|setting| !setting.is_null()).then(|| text::json_digest(&json!(settings))),
                model_policy: file.model_policy,
                system_prompt: file.system_prompt,
            },
        };
        let mut seen = Seen::default();
        for (at, spec) in file.tasks.iter().enumerate() {
            let written = &document.value["tasks"][at];
            let origin = Origin { written, unquoted: &unquoted["tasks"][at], dir, row: None, is_numbered: false };
            let made = case(spec, &origin, &mut seen.folders).and_then(|case| seen.admit(case));
            dataset
                .cases
                .push(made.map_err(|(key, problem)| document.mistake(&["tasks", &at.to_string(), key], &problem))?);
            dataset.files.extend(spec.program.as_ref().map(|program| beside(dir, program)));
            dataset.answers.extend(grader_file(spec.python.as_deref(), dir));
        }
        match (file.dataset, file.case) {
            (Some(source), Some(template)) => {
                let (rows, data) = source.read(dir)?;
                dataset.answers.extend(grader_file(template.get("python").and_then(Value::as_str), dir));
                let mut cases = cases_of(&rows, template, &unquoted["case"], dir, &mut seen)?;
                for column in &file.group_by.0 {
                    if rows.iter().all(|row| !row.fields.contains_key(column)) {
                        return Err(document.mistake(&["group_by"], &format!("no row has `{column}`")));
                    }
                    for (case, row) in cases.iter_mut().zip(&rows) {
                        let values = row.fields.get(column).into_iter().flat_map(labels);
                        case.tags.extend(values.map(|value| format!("{column}={value}")));
                    }
                }
                dataset.cases.extend(cases);
                dataset.digest = format!(
                    "sha256:{}",
                    text::sha256(dataset.cases.iter().fold(dataset.digest, |all, case| all + &case.digest))
                );
                dataset.answers.extend_from_slice(&data);
                dataset.files.extend(data);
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
        let hidden: BTreeSet<_> = dataset.cases.iter().filter_map(|case| case.files.hidden_folder.clone()).collect();
        dataset.answers.extend(hidden);
        dataset.answers = dataset.answers.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Ok(dataset)
    }
}

impl Case {
    pub fn repeated(&self, repeat: u32) -> Self {
        // The first is the case itself, so that more repeats only add to an evaluation.
        let again =
            |digest: &String| if repeat == 1 { digest.clone() } else { text::sha256(format!("{digest}/{repeat}")) };
        Self {
            repeat,
            digest: again(&self.digest),
            content_digest: again(&self.content_digest),
            work_digest: again(&self.work_digest),
            ..self.clone()
        }
    }

    /// Whether it looks at files, even with a model that has no tools.
    pub fn uses_workspace(&self) -> bool {
        matches!(self.work, Work::Program(_)) || self.checks().next().is_some()
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.criteria
            .iter()
            .filter_map(|criterion| if let Criterion::Check(check) = criterion { Some(check) } else { None })
    }
}

#[derive(Default)]
struct Seen {
    ids: HashSet<String>,
    /// How often each prompt and each digest has come.
    counts: HashMap<String, usize>,
    folders: Fingerprints,
}

impl Seen {
    fn admit(&mut self, mut case: Case) -> Result<Case, Flaw> {
        if case.id.trim().is_empty() || !self.ids.insert(case.id.clone()) {
            return Err(("id", format!("each task needs an id of its own, and `{}` is empty or taken", case.id)));
        }
        if let Work::Prompt(prompt) = &case.work {
            let said = if prompt.is_one_message() { prompt.text.clone() } else { text::to_json(prompt) };
            case.twins_before = self.count(&text::sha256(said));
        }
        // Two rows that are alike are still two cases.
        for digest in [&mut case.content_digest, &mut case.work_digest, &mut case.identity] {
            match self.count(digest) {
                0 => {}
                twins => *digest += &format!("+{twins}"),
            }
        }
        Ok(case)
    }

    /// How often it had come before.
    fn count(&mut self, digest: &str) -> usize {
        let count = self.counts.entry(digest.to_owned()).or_default();
        *count += 1;
        *count - 1
    }
}

fn grader_file(python: Option<&str>, dir: &Path) -> Option<PathBuf> {
    python.filter(|python| python.ends_with(".py")).map(|file| beside(dir, file.as_ref()))
}

/// A tag, or a list of them.
fn labels(written: &Value) -> Vec<String> {
    match written {
        Value::Null | Value::Object(_) => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(labels).collect(),
        other => vec![other.to_string()],
    }
}

/// Where a case comes from.
struct Origin<'a> {
    written: &'a Value,
    /// As it was before numbers kept their spelling.
    unquoted: &'a Value,
    dir: &'a Path,
    row: Option<(&'a Row, &'a Filler)>,
    /// Its id is only its row's number.
    is_numbered: bool,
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
            let is_numbered = written["id"].is_null() && !has_own_ids;
            if written["id"].is_null() {
                let id = if has_own_ids { own_id(row) } else { None };
                written["id"] = id.unwrap_or_else(|| number.to_string()).into();
            }
            let spec: CaseSpec = Document::of("case", written.clone()).typed().map_err(|error| error.message)?;
            let origin = Origin { written: &written, unquoted, dir, row: Some((row, &filler)), is_numbered };
            case(&spec, &origin, &mut seen.folders)
                .and_then(|case| seen.admit(case))
                .map_err(|(key, problem)| format!("case.{key}: {problem}"))
        });
        match made {
            Ok(case) => cases.push(case),
            Err(problem) => {
                mistakes.add(
                    Error::new(Code::InvalidInput, format!("{}: {problem}", row.place)).remedy(FileRemedy::CorrectFile),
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

fn case(spec: &CaseSpec, origin: &Origin, folders: &mut Fingerprints) -> Result<Case, Flaw> {
    let Origin { written, unquoted, dir, row, is_numbered } = *origin;
    let split = match spec.split.as_deref().unwrap_or("held-in").to_lowercase().replace('_', "-").as_str() {
        "held-in" | "heldin" | "in" | "train" | "training" => Split::HeldIn,
        "held-out" | "heldout" | "holdout" | "out" | "validation" | "test" => Split::HeldOut,
        other => return Err(("split", text::unknown("split", other, &["held-in", "held-out"]))),
    };
    let program = |code: Program| {
        Work::Program(Program { id: Program::DEFAULT_ID.into(), input: spec.input.clone(), ..code }.into())
    };
    let asks_a_model = spec.prompt.is_some() || spec.messages.is_some() || !spec.turns.is_empty();
    let (work, contents) = match (asks_a_model, &spec.program, &spec.code) {
        (true, None, None) if spec.input.is_null() => {
            let prompt = Prompt::of(spec.messages.as_ref(), spec.prompt.as_ref(), &spec.turns)?;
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
            (Work::Prompt(Prompt { images, ..prompt }), digests)
        }
        (false, Some(file), None) if spec.images.0.is_empty() => {
            let read = source::read(&beside(dir, file)).map_err(|error| ("program", error.message))?;
            let contents = read.modules.values().fold(read.source.clone(), |all, module| all + &module.source);
            (program(Program { file: file.display().to_string(), ..read }), contents)
        }
        (false, None, Some(code)) if spec.images.0.is_empty() => (
            program(Program { file: format!("{}.py", spec.id), source: code.clone(), ..Program::default() }),
            String::new(),
        ),
        _ => {
            return Err((
                "id",
                "a task needs exactly one of `prompt` (or `messages` or `turns`, with any `images`), `program` or `code` (with any `input`)"
                    .into(),
            ));
        }
    };
    let criteria = Criterion::all_of(spec, &unquoted["expect_equals"], dir, row.map(|(_, filler)| filler))?;
    let graders = criteria
        .iter()
        .filter_map(|criterion| if let Criterion::Python(source) = criterion { Some(source.as_str()) } else { None });
    let mut files = Files::of(spec.repo.as_ref(), spec.hidden.as_ref(), dir, folders)?;
    files.setup.clone_from(&spec.setup);
    let asked = match &work {
        Work::Prompt(prompt) => text::to_value(prompt),
        Work::Program(program) => json!([program.source, program.input]),
    };
    let work_digest = text::json_digest(&json!([asked, contents, files.digest, files.setup]));
    let contents = graders.fold(contents, |all, source| all + source) + &files.digest + &files.hidden_digest;
    let fields = row.map(|(row, _)| Value::Object(row.fields.clone()));
    let digest_with = |written: Value| {
        text::json_digest(&[written, contents.clone().into()].into_iter().chain(fields.clone()).collect())
    };
    let mut unnumbered = written.clone();
    let mut identity = format!("id:{}", spec.id);
    if is_numbered && let Some(fields) = &fields {
        unnumbered["id"].take();
        identity = format!("row:{}", &text::json_digest(fields)[..32]);
    }
    Ok(Case {
        id: spec.id.clone(),
        repeat: 1,
        twins_before: 0,
        split,
        work,
        criteria,
        digest: digest_with(written.clone()),
        content_digest: digest_with(unnumbered),
        work_digest,
        identity,
        tags: labels(&spec.tags),
        files: files.into(),
        extracts_code: spec.extract.is_some(),
        fields: fields.unwrap_or_else(|| written.clone()).into(),
    })
}
