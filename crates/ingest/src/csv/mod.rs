//! Reads a CSV file's rows into a sink.

mod numbers;
mod sniff;
mod split;
mod watch;

pub(crate) use self::numbers::Mark;
use self::sniff::Shape;
use self::split::{Field, Split};
pub(crate) use self::watch::Watch;
use crate::columns::Columns;
use crate::error::Fault;
use crate::options::Csv;
use crate::records::{Cell, Sink, Slot};
use crate::text::Text;

/// `known` helps to tell the header from a title.
pub(crate) fn read(
    text: &mut Text,
    options: &Csv,
    known: &Columns,
    sink: &mut impl Sink,
) -> Result<(), Fault> {
    let mut options = options.clone();
    for _ in 0..options.skip_rows.unwrap_or(0) {
        let length = first_line(text)?;
        if length == 0 {
            break;
        }
        text.consume(length);
    }
    // Excel may name the separator on a line of its own.
    let length = first_line(text)?;
    if let Some(named) = text.rest()[..length].trim_end_matches(['\r', '\n']).strip_prefix("sep=")
        && named.len() == 1
    {
        options.separator = Some(named.into());
        text.consume(length);
    }
    let shape = loop {
        match sniff::shape(text, &options, known)? {
            Some(shape) => break shape,
            None if text.ended() => return Ok(()),
            None => text.extend()?,
        }
    };
    sink.separator(&shape.syntax.separator);
    let slots = shape.names.iter().map(|name| sink.slot(name)).collect::<Result<Vec<_>, _>>();
    let rows = RowReader { slots: slots.map_err(|fault| fault.at(text.line(0)))?, shape, options };
    text.consume(rows.shape.preamble);

    let mut fields = Vec::new();
    loop {
        match rows.shape.syntax.split(text.rest(), text.ended(), &mut fields) {
            Split::Record(length) => {
                let line = || text.line(0);
                let placed = |fault: Fault| fault.at(line());
                if rows.put(&text.rest()[..length], &fields, sink).map_err(placed)?
                    && sink.end_row(&line).map_err(placed)?.is_break()
                {
                    return Ok(());
                }
                text.consume(length);
            }
            Split::Short if text.ended() => return Ok(()),
            Split::Short => text.extend()?,
            Split::Malformed { offset, why } => return Err(Fault::new(why).at(text.line(offset))),
        }
    }
}

/// The length of the next line, with its ending.
fn first_line(text: &mut Text) -> Result<usize, Fault> {
    loop {
        let rest = text.rest();
        match rest.find(['\n', '\r']) {
            Some(end) if end + 1 < rest.len() => {
                return Ok(end + if rest[end..].starts_with("\r\n") { 2 } else { 1 });
            }
            _ if text.ended() => return Ok(rest.len()),
            _ => text.extend()?,
        }
    }
}

struct RowReader {
    shape: Shape,
    slots: Vec<Slot>,
    options: Csv,
}

impl RowReader {
    /// Says whether the record was a row. A blank one is not, nor is the header again, as in files
    /// that were joined.
    fn put(&self, record: &str, fields: &[Field], sink: &mut impl Sink) -> Result<bool, Fault> {
        let Shape { syntax, names, .. } = &self.shape;
        let values = || fields.iter().map(|field| syntax.value(record, field));
        let repeats_header = || {
            let mut pairs = values().zip(names);
            fields.len() >= names.len()
                && pairs.all(|(value, name)| value.trim_start_matches('\u{feff}') == name)
        };
        if values().all(|value| value.trim().is_empty()) || (names.len() > 1 && repeats_header()) {
            return Ok(false);
        }
        let is_cut_off = fields.len() < names.len() && !record.ends_with(['\n', '\r']);
        let is_ragged = fields.len() < names.len()
            || values().skip(names.len()).any(|value| !value.trim().is_empty());
        if is_cut_off || (is_ragged && !self.options.permissive) {
            let remedy = match is_cut_off {
                true => "the file seems to be cut off",
                false => {
                    "check `sep` and `skipRows`, or take such rows with `mode => 'PERMISSIVE'`"
                }
            };
            return Err(Fault::new(format!(
                "expected {} fields, found {}; {remedy}",
                names.len(),
                fields.len()
            )));
        }
        for (index, value) in values().enumerate() {
            let value = if self.options.trim_start { value.trim_start() } else { &value };
            let value = if self.options.trim_end { value.trim_end() } else { value };
            if !value.is_empty() && self.options.null_value.as_deref() != Some(value) {
                match self.slots.get(index) {
                    Some(&slot) => self.put_cell(slot, value, sink)?,
                    None if is_ragged => sink.surplus(format!("_c{index}"), value)?,
                    None => {}
                }
            }
        }
        Ok(true)
    }

    fn put_cell(&self, slot: Slot, written: &str, sink: &mut impl Sink) -> Result<(), Fault> {
        match self.options.decimal_mark.filter(|_| numbers::may_have_marks(written.trim())) {
            Some(mark) => sink
                .cell(slot, Cell::Marked { written, plain: mark.plain(written.trim()).as_deref() }),
            None => sink.cell(slot, Cell::Text(written)),
        }
    }
}
