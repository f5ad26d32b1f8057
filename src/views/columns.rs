//! Anybody's text in one line, and lines in columns.

use crate::{domain::text, os::secrets};

pub fn one_line(text: &str, characters: usize) -> String {
    // A secret that the cut had halved would no longer be known.
    let text = secrets::redact(&text::abbreviate(text, characters + 500));
    text::printable(&text::abbreviate(&text, characters)).replace(['\n', '\t'], " ")
}

/// Aligned columns under a heading, or `when_empty`.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    when_empty: &str,
) -> String {
    let cells = rows.into_iter().map(|row| row.map(|cell| one_line(&cell, 300)));
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(cells).collect();
    if rows.len() == 1 {
        return when_empty.to_owned();
    }
    aligned(&rows, &mut [0; N])
}

/// Widens `widths` as far as these rows need.
pub fn aligned<const N: usize>(rows: &[[String; N]], widths: &mut [usize; N]) -> String {
    for (column, width) in widths.iter_mut().enumerate() {
        *width = rows.iter().map(|row| row[column].chars().count()).fold(*width, usize::max);
    }
    let line = |row: &[String; N]| {
        row.iter()
            .zip(*widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}
