//! Reader for one worksheet. Cells are converted to their displayed values.

use std::{fs::File, io::BufReader};

use calamine::{Cell, DataRef, Style, XlsxCellReader};
use foldhash::{HashMap, HashSet};

use super::{
    record::{PRECISION_LOSS_MESSAGE, RawRecord},
    table::RowSource,
};
use crate::input::{InputError, limits, text::trim_padding};

/// Excel stores 15 significant digits.
const EXACT_NUMBER_LIMIT: f64 = 1e15;

/// Cell properties collected in an earlier pass, keyed by 0-based row and column.
#[derive(Default)]
pub struct CellMetadata {
    /// Maps the first cell of each merged range to the range's last row.
    pub merged_ranges: HashMap<(u32, u32), u32>,
    /// Formulas that were saved without a cached value.
    pub unevaluated_formulas: HashSet<(u32, u32)>,
}

/// A vertically merged cell, whose value is repeated in each row of its range.
struct MergedCell {
    column: usize,
    last_line: u64,
    value: String,
    error: Option<&'static str>,
}

pub struct SheetReader<'a> {
    file: String,
    cells: XlsxCellReader<'a, BufReader<File>>,
    metadata: CellMetadata,
    /// For each style, the width to which it pads numbers with zeros.
    zero_pad_widths: Vec<usize>,
    merged_cells: Vec<MergedCell>,
    /// The first cell of the next row, with its style index.
    peeked_cell: Option<(Cell<DataRef<'a>>, usize)>,
    is_eof: bool,
}

impl<'a> SheetReader<'a> {
    pub fn new(file: &str, cells: XlsxCellReader<'a, BufReader<File>>, metadata: CellMetadata) -> Self {
        let get_zero_pad_width = |style: &Style| {
            let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
            if code.bytes().all(|byte| byte == b'0') { code.len().min(limits::ID_BYTES) } else { 0 }
        };
        let zero_pad_widths = cells.styles().iter().map(get_zero_pad_width).collect();
        Self {
            file: file.to_owned(),
            cells,
            metadata,
            zero_pad_widths,
            merged_cells: Vec::new(),
            peeked_cell: None,
            is_eof: false,
        }
    }

    fn take_cell(&mut self) -> Result<Option<(Cell<DataRef<'a>>, usize)>, InputError> {
        if self.peeked_cell.is_none() && !self.is_eof {
            self.peeked_cell =
                self.cells.next_cell_with_style_id().map_err(|error| InputError::damaged(&self.file, error))?;
            self.is_eof = self.peeked_cell.is_none();
        }
        Ok(self.peeked_cell.take())
    }

    fn add_cell(&mut self, record: &mut RawRecord, cell: &Cell<DataRef>, style: usize) {
        let (position, column) = (cell.get_position(), cell.get_position().1 as usize);
        record.push_cell(column, "");
        let error = match self.metadata.unevaluated_formulas.contains(&position) {
            true => Some("is a formula with no cached value; open the workbook in a spreadsheet and save it"),
            false => {
                append_value(record, cell.get_value(), self.zero_pad_widths.get(style).copied().unwrap_or(0)).err()
            }
        };
        record.cell_errors.extend(error.map(|cause| (column, cause)));
        if let Some(&last_row) = self.metadata.merged_ranges.get(&position) {
            self.merged_cells.retain(|merged| merged.column != column);
            let (last_line, value) = (u64::from(last_row) + 1, record.get_cell(column).to_owned());
            self.merged_cells.push(MergedCell { column, last_line, value, error });
        }
    }

    fn fill_merged_cells(&mut self, record: &mut RawRecord) {
        self.merged_cells.retain(|merged| merged.last_line >= record.line);
        for &MergedCell { column, ref value, error, .. } in &self.merged_cells {
            if record.get_cell(column).is_empty() && !record.is_over_limit() {
                record.push_cell(column, value);
                record.cell_errors.extend(error.map(|cause| (column, cause)));
            }
        }
    }
}

impl RowSource for SheetReader<'_> {
    fn read_record(&mut self, record: &mut RawRecord) -> Result<bool, InputError> {
        record.reset(0, "");
        while let Some((cell, style)) = self.take_cell()? {
            let (line, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
            if line != record.line {
                if record.iter_non_empty().next().is_some() {
                    self.peeked_cell = Some((cell, style));
                    break;
                }
                record.reset(line, "");
            }
            if column.max(record.cell_count()) >= limits::COLUMNS {
                return Err(limits::build_column_count_error(&self.file, line));
            }
            self.add_cell(record, &cell, style);
            if record.is_over_limit() {
                break;
            }
        }
        let has_row = record.iter_non_empty().next().is_some();
        record.join_cells_as_raw(&[]);
        self.fill_merged_cells(record);
        if record.is_over_limit() { Err(limits::build_row_size_error(&self.file, record.line)) } else { Ok(has_row) }
    }
}

fn append_value(record: &mut RawRecord, value: &DataRef, width: usize) -> Result<(), &'static str> {
    match value {
        DataRef::SharedString(text) => record.append_text(trim_padding(text)),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            record.append_text(trim_padding(text))
        }
        DataRef::Int(number) => record.append_text(format_args!("{number:0width$}")),
        DataRef::Float(number) => record.append_text(format_args!("{number:0width$}")),
        DataRef::Bool(value) => record.append_text(value),
        // Excel's calendar ends in the year 9999.
        DataRef::DateTime(time) if time.is_datetime() && (0.0..2_958_466.0).contains(&time.as_f64()) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            record.append_text(format_args!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"));
        }
        DataRef::DateTime(time) => record.append_text(time.as_f64()),
        DataRef::Error(error) => record.append_text(error),
        DataRef::Empty => {}
    }
    match value {
        DataRef::Error(_) => Err("contains a spreadsheet error"),
        DataRef::Float(number) if number.abs() >= EXACT_NUMBER_LIMIT => Err(PRECISION_LOSS_MESSAGE),
        _ => Ok(()),
    }
}
