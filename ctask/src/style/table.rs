//! Columns that line up, for wide characters too.

use std::ops::Range;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::text;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<(Style, String)>>,
    /// The columns that hold numbers.
    on_the_right: Range<usize>,
}

impl Table {
    pub fn align_right(&mut self, columns: Range<usize>) {
        self.on_the_right = columns;
    }

    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.styled_row(cells.into_iter().map(|cell| (Style::new(), cell)));
    }

    pub fn styled_row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = (Style, T)>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|(style, cell)| (style, text::one_line(cell.as_ref()).into()))
                .collect(),
        );
    }

    /// The result is bound for stdout, and has colours if that takes them.
    pub fn render(&self) -> String {
        self.render_with(super::paint)
    }

    pub fn render_plain(&self) -> String {
        self.render_with(|_, cell| cell.into())
    }

    fn render_with(&self, paint: impl Fn(Style, &str) -> String) -> String {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, (_, cell))| *width = cell.width().max(*width));
        }
        let mut output = String::new();
        for row in &self.rows {
            for (column, (style, cell)) in row.iter().enumerate() {
                let padding = widths[column] - cell.width();
                let before = if self.on_the_right.contains(&column) {
                    padding
                } else {
                    0
                };
                output.extend(std::iter::repeat_n(' ', before));
                output += &paint(*style, cell);
                output.extend(std::iter::repeat_n(' ', padding - before + 2));
            }
            output.truncate(output.trim_end_matches(' ').len());
            output.push('\n');
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_take_two_columns() {
        let mut table = Table::default();
        table.row(["日本", "a"]);
        table.row(["abc", "b"]);
        assert_eq!(table.render(), "日本  a\nabc   b\n");
    }
}
