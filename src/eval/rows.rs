//! A dataset's rows, from JSON lines, JSON or CSV as they are published or saved.

use std::{
    fs::File,
    io::Read,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    domain::{Code, Error, FileRemedy, Result, text},
    os::files,
};

const LARGEST: usize = 512 << 20;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// Under a glob, each row has its file's name in this field, less the extensions.
const FILE: &str = "_file";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    path: PathBuf,
    limit: Option<NonZeroUsize>,
    /// For a table whose first row is no heading.
    columns: Option<Vec<String>>,
    /// False for a table in which a quotation mark is a character like any other.
    quotes: Option<bool>,
}

pub struct Row {
    /// `FILE:LINE`, or for a JSON list the row's number.
    pub place: String,
    pub fields: Map<String, Value>,
}

fn invalid(problem: String) -> Error {
    Error::new(Code::InvalidInput, problem).remedy(FileRemedy::CorrectFile)
}

impl Source {
    /// The rows up to the limit, and all the files that it names. `dir` has the evaluation's file.
    pub fn read(&self, dir: &Path) -> Result<(Vec<Row>, Vec<PathBuf>)> {
        let limit = self.limit.map_or(usize::MAX, NonZeroUsize::get);
        let single = super::written::beside(dir, &self.path);
        if single.exists() || !self.path.to_string_lossy().contains(['*', '?', '[']) {
            return Ok((self.read_file(&single, limit)?, vec![single]));
        }
        let pattern = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(&self.path);
        let found = glob::glob(&pattern.to_string_lossy())
            .map_err(|cause| invalid(format!("{}: {cause}", self.path.display())))?;
        let files = found.collect::<Result<Vec<_>, _>>().map_err(|cause| invalid(cause.to_string()))?;
        if files.is_empty() {
            return Err(invalid(format!("no file fits {}", pattern.display())));
        }
        let mut rows = Vec::new();
        for file in &files {
            if rows.len() == limit {
                break;
            }
            let stem = unpacked_name(file).file_stem().map(|stem| stem.to_string_lossy().into_owned());
            for mut row in self.read_file(file, limit - rows.len())? {
                row.fields.insert(FILE.into(), stem.clone().into());
                rows.push(row);
            }
        }
        Ok((rows, files))
    }

    fn read_file(&self, path: &Path, limit: usize) -> Result<Vec<Row>> {
        let plain = unpacked_name(path);
        let content = if plain == path { files::read_text(path, LARGEST)? } else { unpack(path)? };
        let name = path.display().to_string();
        let extension = plain.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let rows = match extension.as_deref() {
            Some("csv" | "tsv") => self.table(&name, &content, limit),
            _ if self.columns.is_some() => Err(format!("{name}: `columns` is for a .csv or a .tsv")),
            Some("jsonl" | "ndjson") if !content.trim_start().starts_with('[') => lines(&name, &content, limit),
            Some("json" | "jsonl" | "ndjson") => list(&name, &content, limit),
            _ => Err(format!("{name}: a dataset's name ends in .jsonl, .json, .csv or .tsv, and then perhaps .gz")),
        };
        rows.and_then(|rows| if rows.is_empty() { Err(format!("{name} has no rows")) } else { Ok(rows) })
            .map_err(invalid)
    }
}

fn unpacked_name(path: &Path) -> PathBuf {
    if path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz")) {
        path.with_extension("")
    } else {
        path.to_owned()
    }
}

fn unpack(path: &Path) -> Result<String> {
    let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
    let mut bytes = Vec::new();
    let read = MultiGzDecoder::new(file).take(LARGEST as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| invalid(format!("{} is no whole gzip file: {cause}", path.display())))?;
    if bytes.len() > LARGEST {
        return Err(invalid(format!("{} unpacks to more than {LARGEST} bytes", path.display()))
            .instead(FileRemedy::UseSmallerFile));
    }
    files::decode(path, &bytes)
}

fn row(place: String, value: Value) -> Result<Row, String> {
    match value {
        _ if text::is_too_deep(&value) => {
            Err(format!("{place}: it is nested more than {} levels deep", text::MAX_DEPTH))
        }
        Value::Object(fields) => Ok(Row { place, fields }),
        _ => Err(format!("{place}: a row is a JSON object")),
    }
}

fn lines(name: &str, content: &str, limit: usize) -> Result<Vec<Row>, String> {
    let filled = content.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let parse = |(line, number): (&str, usize)| {
        let value =
            serde_json::from_str(line).map_err(|cause| format!("{name}:{number}: the line is not JSON ({cause})"))?;
        row(format!("{name}:{number}"), value)
    };
    filled.take(limit).map(parse).collect()
}

/// A list, or an object with one list of rows in it. Many a file of JSON lines is named .json too.
fn list(name: &str, content: &str, limit: usize) -> Result<Vec<Row>, String> {
    let documents = serde_json::Deserializer::from_str(content).into_iter().collect::<Result<Vec<Value>, _>>();
    let mut documents = documents.map_err(|cause| format!("{name}: it is not JSON ({cause})"))?;
    let rows = match documents.as_mut_slice() {
        [Value::Array(rows)] => std::mem::take(rows),
        [Value::Object(fields)] => {
            let mut lists: Vec<_> = fields
                .values_mut()
                .filter_map(Value::as_array_mut)
                .filter(|list| list.first().is_some_and(Value::is_object))
                .collect();
            match lists.as_mut_slice() {
                [rows] => std::mem::take(*rows),
                [] => documents,
                _ => {
                    return Err(format!(
                        "{name} holds several lists of rows; save the one that you mean to a file of its own"
                    ));
                }
            }
        }
        _ => documents,
    };
    rows.into_iter()
        .zip(1..)
        .take(limit)
        .map(|(value, number): (_, usize)| row(format!("{name}, row {number}"), value))
        .collect()
}

impl Source {
    fn table(&self, name: &str, content: &str, limit: usize) -> Result<Vec<Row>, String> {
        let delimiter = self.delimiter(content);
        let has_quotes = self.quotes != Some(false);
        // The reader takes any quotation mark somehow, and would make one cell of all the rows after a stray one.
        let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"\r\n{0}][^\r\n{0}]*)?"#, char::from(delimiter));
        let well_formed = Regex::new(&format!(r"(?-u)\A[\r\n]*{cell}(?:{}{cell})*[\r\n]*\z", char::from(delimiter)))
            .expect("the pattern is valid");
        let mut reader = self.reader(delimiter, content);
        let mut columns = self.columns.clone();
        let mut has_heading = columns.is_none();
        let mut rows = Vec::new();
        let mut record = csv::StringRecord::new();
        while rows.len() < limit && reader.read_record(&mut record).map_err(|cause| format!("{name}: {cause}"))? {
            let start = record.position().expect("a record that was read has one");
            let place = format!("{name}:{}", start.line());
            if has_quotes
                && !well_formed.is_match(&content.as_bytes()[start.byte() as usize..reader.position().byte() as usize])
            {
                return Err(format!(
                    "{place}: a cell begins with a quotation mark and does not end with one. Quote the cell and double its marks, or if no cell is quoted, set `quotes: false` in `dataset`"
                ));
            }
            // Excel can begin a file with a line that names its delimiter.
            if record.iter().all(|cell| cell.trim().is_empty()) || (rows.is_empty() && record[0].starts_with("sep=")) {
                continue;
            }
            let Some(columns) = &columns else {
                columns = Some(record.iter().map(|cell| cell.trim().to_owned()).collect());
                continue;
            };
            if rows.is_empty() {
                let is_twice =
                    |name: &&String| !name.is_empty() && columns.iter().filter(|other| other == name).count() > 1;
                if let Some(twice) = columns.iter().find(is_twice) {
                    return Err(format!("{name}: two columns are named `{twice}`"));
                }
                if !has_heading && record.iter().map(str::trim).eq(columns) {
                    has_heading = true;
                    continue;
                }
                if !has_heading && columns.len() > 1 && record.iter().skip(1).all(|cell| cell.trim().is_empty()) {
                    return Err(format!(
                        "{place}: the row has only its first cell, as a title has. Remove it or, if it is a case, put a row of the columns' names before it"
                    ));
                }
            }
            if record.iter().skip(columns.len()).any(|cell| !cell.trim().is_empty()) {
                let names = text::list_some(columns, 10);
                return Err(format!(
                    "{place}: the row has more cells than there are names ({names}); put the names first or in `columns`, and quote a cell that holds the delimiter"
                ));
            }
            let cells = columns.iter().zip(&record).filter(|(column, _)| !column.is_empty());
            let fields = cells.map(|(column, cell)| (column.clone(), cell.replace("\r\n", "\n").into())).collect();
            rows.push(Row { place, fields });
        }
        Ok(rows)
    }

    fn reader<'a>(&self, delimiter: u8, content: &'a str) -> csv::Reader<&'a [u8]> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).quoting(self.quotes != Some(false)).has_headers(false).flexible(true);
        builder.from_reader(content.as_bytes())
    }

    /// The one that gives the first row as many cells as there are `columns`, or else the most.
    fn delimiter(&self, content: &str) -> u8 {
        let content = content.trim_start_matches(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        let fitness = |delimiter: &u8| {
            let cells = self.reader(*delimiter, content).records().flatten().next().map_or(0, |first| first.len());
            (self.columns.as_ref().is_some_and(|columns| columns.len() == cells), cells)
        };
        DELIMITERS.into_iter().rev().max_by_key(fitness).expect("there are three")
    }
}
