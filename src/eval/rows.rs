//! A dataset's rows, from JSON lines, JSON or CSV as they are published or saved.

use std::path::Path;

use serde_json::{Map, Value};

use crate::{
    domain::{Code, Error, Remedy, Result, text},
    os::files,
};

const LARGEST: usize = 512 << 20;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

pub struct Row {
    /// `FILE:LINE`, or for a JSON list the row's number.
    pub place: String,
    pub fields: Map<String, Value>,
}

/// The first `limit`.
pub fn read(path: &Path, limit: usize) -> Result<Vec<Row>> {
    let content = files::read_text(path, LARGEST)?;
    let name = path.display().to_string();
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let rows = match extension.as_deref() {
        Some("csv" | "tsv") => table(&name, &content, limit),
        Some("jsonl" | "ndjson") if !content.trim_start().starts_with('[') => lines(&name, &content, limit),
        Some("json" | "jsonl" | "ndjson") => list(&name, &content, limit),
        _ => Err(format!("{name}: a dataset's name ends in .jsonl, .json, .csv or .tsv")),
    };
    let rows = rows.and_then(|rows| if rows.is_empty() { Err(format!("{name} has no rows")) } else { Ok(rows) });
    rows.map_err(|problem| Error::new(Code::InvalidInput, problem).remedy(Remedy::CorrectFile))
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

fn table(name: &str, content: &str, limit: usize) -> Result<Vec<Row>, String> {
    let is_heading = |line: &&str| !line.trim_matches(|c: char| c.is_whitespace() || ",;".contains(c)).is_empty();
    let first_line = content.split(['\r', '\n']).find(is_heading).unwrap_or("");
    let delimiter = DELIMITERS
        .into_iter()
        .rev()
        .max_by_key(|delimiter| first_line.bytes().filter(|byte| byte == delimiter).count());
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter.unwrap_or(b','))
        .has_headers(false)
        .flexible(true)
        .from_reader(content.as_bytes());
    let mut columns: Option<Vec<String>> = None;
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|cause| format!("{name}: {cause}"))?;
        let place = format!("{name}:{}", record.position().map_or(0, csv::Position::line));
        // Excel can begin a file with a line that names its delimiter.
        if record.iter().all(|cell| cell.trim().is_empty()) || (columns.is_none() && record[0].starts_with("sep=")) {
            continue;
        }
        let Some(columns) = &columns else {
            let names: Vec<_> = record.iter().map(|cell| cell.trim().to_owned()).collect();
            if let Some(twice) =
                names.iter().find(|name| !name.is_empty() && names.iter().filter(|other| other == name).count() > 1)
            {
                return Err(format!("{place}: two columns are named `{twice}`"));
            }
            columns = Some(names);
            continue;
        };
        if record.iter().skip(columns.len()).any(|cell| !cell.trim().is_empty()) {
            let names = text::list_some(columns, 10);
            return Err(format!(
                "{place}: the row has more cells than the first row has names ({names}); put the names first, and quote a cell that holds the delimiter"
            ));
        }
        let cells = columns.iter().zip(&record).filter(|(column, _)| !column.is_empty());
        rows.push(Row {
            place,
            fields: cells.map(|(column, cell)| (column.clone(), cell.replace("\r\n", "\n").into())).collect(),
        });
        if rows.len() == limit {
            break;
        }
    }
    Ok(rows)
}
