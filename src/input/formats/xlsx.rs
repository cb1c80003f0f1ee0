//! Opens Excel workbooks. Cells are streamed; the shared string table is loaded into memory.

use std::{
    fs::File,
    io::{BufReader, Read, Seek},
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use memchr::{memmem, memrchr};
use zip::ZipArchive;

use super::{
    record::RawRecord,
    sheet::{CellMetadata, SheetReader},
    table::{RowSource, TableReader},
};
use crate::input::{
    Format, InputError, limits,
    mapping::columns::ColumnSpec,
    source::unpack::{FileOrigin, convert_zip_error},
};

/// Visits each visible, non-empty sheet. If there are several, each has the origin [`FileOrigin::Member`].
pub fn for_each_sheet(
    name: &str,
    mut file: File,
    origin: FileOrigin,
    spec: &ColumnSpec,
    visit: &mut dyn FnMut(TableReader<'_>, FileOrigin) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let features = scan_workbook(name, &file)?;
    file.rewind().map_err(|error| InputError::from_io(name, error))?;
    let convert_error = |error: XlsxError| InputError::damaged(name, error);
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(convert_error)?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet {
            let cells = workbook.worksheet_cells_reader(&sheet.name).map_err(convert_error)?;
            if SheetReader::new(name, cells, CellMetadata::default()).read_record(&mut RawRecord::default())? {
                sheets.push(sheet.name);
            }
        }
    }
    for sheet in &sheets {
        let file = if sheets.len() > 1 { format!("{name}[{sheet}]") } else { name.to_owned() };
        let metadata = features.read_cell_metadata(&mut workbook, sheet).map_err(convert_error)?;
        let cells = workbook.worksheet_cells_reader(sheet).map_err(convert_error)?;
        visit(
            TableReader::from_grid(&file, Format::Xlsx, SheetReader::new(&file, cells, metadata), spec)?,
            if sheets.len() > 1 { FileOrigin::Member } else { origin },
        )?;
    }
    Ok(())
}

/// Workbook features that each need an extra pass over a sheet.
#[derive(Default)]
struct WorkbookFeatures {
    has_merges: bool,
    has_formulas: bool,
}

impl WorkbookFeatures {
    /// An upper bound on the length of the tags that `scan_xml` searches for.
    const MAX_TAG_BYTES: usize = 16;

    fn scan_xml(&mut self, xml: &[u8]) {
        let contains_tag = |tag: &str| memmem::find(xml, tag.as_bytes()).is_some();
        self.has_merges |= contains_tag("mergeCell");
        self.has_formulas |= contains_tag("/f>") || contains_tag(":f>");
    }

    fn read_cell_metadata(&self, workbook: &mut Xlsx<BufReader<File>>, sheet: &str) -> Result<CellMetadata, XlsxError> {
        let mut metadata = CellMetadata::default();
        if self.has_merges {
            metadata.merged_ranges =
                workbook.merge_cells_by_sheet_name(sheet)?.iter().map(|area| (area.start, area.end.0)).collect();
        }
        if self.has_formulas {
            let mut cells = workbook.worksheet_cells_reader(sheet)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata()? {
                metadata
                    .unevaluated_formulas
                    .extend((cell.formula.is_some() && cell.value == DataRef::Empty).then_some(cell.pos));
            }
        }
        Ok(metadata)
    }
}

/// Decompresses every part once to enforce the size limits, since declared zip sizes are untrusted and `calamine` has
/// no limits.
fn scan_workbook(name: &str, file: &File) -> Result<WorkbookFeatures, InputError> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|error| convert_zip_error(name, error))?;
    let build_size_error = || {
        let max_mib = limits::WORKBOOK_BYTES >> 20;
        let limit = format!("the uncompressed workbook is over the limit of {max_mib} MiB; save it as CSV");
        Err(limits::build_limit_error(name, None, limit))
    };
    if archive.decompressed_size().is_some_and(|size| size > limits::WORKBOOK_BYTES as u128) {
        return build_size_error();
    }
    let (mut features, mut total_bytes, mut bytes) = (WorkbookFeatures::default(), 0, Vec::new());
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(|error| convert_zip_error(name, error))?;
        let mut bytes_since_tag = 0;
        loop {
            // Keep the end of the previous chunk, since a tag may span two chunks.
            bytes.drain(..bytes.len().saturating_sub(WorkbookFeatures::MAX_TAG_BYTES));
            let length = part
                .by_ref()
                .take(64 << 10)
                .read_to_end(&mut bytes)
                .map_err(|error| InputError::from_io(name, error))?;
            features.scan_xml(&bytes);
            bytes_since_tag = memrchr(b'<', &bytes).map_or(bytes_since_tag + length, |offset| bytes.len() - offset);
            total_bytes += length;
            if bytes_since_tag > limits::ROW_BYTES {
                return Err(limits::build_size_error(name, None, "the length of a cell", limits::ROW_BYTES as u64));
            } else if total_bytes > limits::WORKBOOK_BYTES {
                return build_size_error();
            } else if length == 0 {
                break;
            }
        }
    }
    Ok(features)
}
