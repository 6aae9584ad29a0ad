//! How files are to be read: the options of Auto Loader, by their names there.

use arrow::datatypes::{Field, Fields};
use atoll_types::datetime::Zone;
use atoll_types::variant::VARIANT;
use encoding_rs::Encoding;
use regex::Regex;

use crate::Times;
use crate::csv::Mark;
use crate::glob::glob;

const RESCUED_DATA: &str = "_rescued_data";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    Json,
    Parquet,
}

/// What becomes of a column that earlier files did not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evolution {
    AddNewColumns,
    Rescue,
    FailOnNewColumns,
    None,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// All the columns, so that none is inferred.
    pub schema: Option<Fields>,
    /// The types of some columns.
    pub hints: Fields,
    /// If not, CSV and JSON columns are strings.
    pub infer_types: bool,
    /// Of the timestamps that name none; the session's, if absent.
    pub time_zone: Option<Zone>,
    pub times: Times,
    /// The one column, if it is to hold each JSON record whole.
    pub(crate) variant_column: Option<String>,
    /// By each file's extension, if absent.
    pub(crate) format: Option<Format>,
    evolution: Option<Evolution>,
    rescues: bool,
    rescue_column: Option<String>,
    pub(crate) name_filter: Option<Regex>,
    pub(crate) recursive: bool,
    /// The partition folders that become columns; all, if absent.
    pub(crate) partition_columns: Option<Vec<String>>,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) allow_overwrites: bool,
    pub(crate) ignore_corrupt_files: bool,
    pub(crate) csv: Csv,
}

/// What is absent is worked out from each file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Csv {
    pub(crate) header: Option<bool>,
    pub(crate) separator: Option<String>,
    pub(crate) quote: Option<u8>,
    pub(crate) escape: Option<u8>,
    pub(crate) comment: Option<char>,
    pub(crate) skip_rows: Option<usize>,
    pub(crate) null_value: Option<String>,
    pub(crate) decimal_mark: Option<Mark>,
    pub(crate) trim_start: bool,
    pub(crate) trim_end: bool,
    /// Takes rows with too few or too many fields.
    pub(crate) permissive: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            schema: None,
            hints: Fields::empty(),
            infer_types: true,
            time_zone: None,
            times: Times::default(),
            variant_column: None,
            format: None,
            evolution: None,
            rescues: true,
            rescue_column: None,
            name_filter: None,
            recursive: true,
            partition_columns: None,
            encoding: None,
            allow_overwrites: false,
            ignore_corrupt_files: false,
            csv: Csv { quote: Some(b'"'), ..Csv::default() },
        }
    }
}

type Setter = fn(&mut Options, &str) -> Result<(), String>;

/// Each option under its names. Those that only pace a stream or say where its state goes have no
/// effect here.
const SETTERS: &[(&[&str], Setter)] = &[
    (&["format"], |o, v| {
        let formats = [("csv", Format::Csv), ("json", Format::Json), ("parquet", Format::Parquet)];
        one_of(v, &formats).map(|format| o.format = Some(format))
    }),
    (&["schemaEvolutionMode"], |o, v| {
        let modes = [
            ("addNewColumns", Evolution::AddNewColumns),
            ("rescue", Evolution::Rescue),
            ("failOnNewColumns", Evolution::FailOnNewColumns),
            ("none", Evolution::None),
        ];
        one_of(v, &modes).map(|mode| o.evolution = Some(mode))
    }),
    (&["inferColumnTypes", "inferSchema"], |o, v| flag(v).map(|on| o.infer_types = on)),
    (&["rescuedDataColumn"], |o, v| filled(v).map(|name| o.rescue_column = Some(name))),
    (&["singleVariantColumn"], |o, v| {
        o.schema = Some([Field::new(filled(v)?, VARIANT, true)].into_iter().collect());
        (o.variant_column, o.rescues) = (Some(v.into()), false);
        Ok(())
    }),
    (&["timeZone"], |o, v| {
        o.time_zone = Some(Zone::parse(v).ok_or("a time zone, such as 'Europe/Paris'")?);
        Ok(())
    }),
    (&["pathGlobFilter", "fileNamePattern"], |o, v| {
        glob(v, "").map(|pattern| o.name_filter = Some(pattern))
    }),
    (&["recursiveFileLookup"], |o, v| flag(v).map(|on| o.recursive = on)),
    (&["partitionColumns"], |o, v| {
        o.partition_columns = Some(v.split(',').map(|name| name.trim().into()).collect());
        Ok(())
    }),
    (&["encoding", "charset"], |o, v| {
        let encoding = Encoding::for_label_no_replacement(v.as_bytes())
            .ok_or("an encoding, such as 'windows-1252'")?;
        o.encoding = Some(encoding);
        Ok(())
    }),
    (&["allowOverwrites"], |o, v| flag(v).map(|on| o.allow_overwrites = on)),
    (&["ignoreCorruptFiles"], |o, v| flag(v).map(|on| o.ignore_corrupt_files = on)),
    (&["includeExistingFiles"], |_, v| one_of(v, &[("true", ())])),
    (&["header"], |o, v| flag(v).map(|on| o.csv.header = Some(on))),
    (&["sep", "delimiter"], |o, v| {
        filled(&v.replace("\\t", "\t")).map(|text| o.csv.separator = Some(text))
    }),
    (&["quote"], |o, v| character(v).map(|quote| o.csv.quote = quote)),
    (&["escape"], |o, v| character(v).map(|escape| o.csv.escape = escape.or(o.csv.quote))),
    (&["comment"], |o, v| character(v).map(|comment| o.csv.comment = comment.map(char::from))),
    (&["skipRows"], |o, v| {
        v.parse().map(|rows| o.csv.skip_rows = Some(rows)).map_err(|_| "a whole number".into())
    }),
    (&["nullValue"], |o, v| {
        o.csv.null_value = Some(v.into());
        Ok(())
    }),
    (&["decimalSeparator"], |o, v| {
        one_of(v, &[(".", Mark::Point), (",", Mark::Comma)])
            .map(|mark| o.csv.decimal_mark = Some(mark))
    }),
    (&["ignoreLeadingWhiteSpace"], |o, v| flag(v).map(|on| o.csv.trim_start = on)),
    (&["ignoreTrailingWhiteSpace"], |o, v| flag(v).map(|on| o.csv.trim_end = on)),
    (&["mode"], |o, v| {
        one_of(v, &[("PERMISSIVE", true), ("FAILFAST", false)]).map(|on| o.csv.permissive = on)
    }),
    (&["multiLine", "mergeSchema", "useNotifications", "useIncrementalListing"], |_, v| {
        flag(v).map(drop)
    }),
    (
        &["maxFilesPerTrigger", "maxBytesPerTrigger", "schemaLocation", "backfillInterval"],
        |_, _| Ok(()),
    ),
];

impl Options {
    pub fn names() -> impl Iterator<Item = &'static str> {
        SETTERS.iter().flat_map(|(names, _)| names.iter().copied())
    }

    /// Sets an option by its name in any letter case. Gives nothing if there is no such option, and
    /// if the value is wrong, what it should be.
    pub fn set(&mut self, name: &str, value: &str) -> Option<Result<(), String>> {
        let (_, setter) = SETTERS
            .iter()
            .find(|(names, _)| names.iter().any(|known| known.eq_ignore_ascii_case(name)))?;
        Some(setter(self, value))
    }

    /// Leaves out the rescued data, unless its column is asked for by name. A value that does not
    /// fit is then an error.
    pub fn refuse_misfits(&mut self) {
        self.rescues = false;
    }

    /// Whether the columns of `schema` gain the nested fields of files, since there is nowhere else
    /// to put those.
    pub(crate) fn extends_schema(&self) -> bool {
        self.rescue_column().is_none() && self.evolution() == Evolution::AddNewColumns
    }

    pub(crate) fn zone(&self) -> Zone {
        self.time_zone.unwrap_or(Zone::UTC)
    }

    pub(crate) fn evolution(&self) -> Evolution {
        self.evolution.unwrap_or(if self.schema.is_some() {
            Evolution::Rescue
        } else {
            Evolution::AddNewColumns
        })
    }

    /// The column for what fits nowhere else.
    pub fn rescue_column(&self) -> Option<&str> {
        self.rescue_column
            .as_deref()
            .or((self.rescues && self.evolution() != Evolution::None).then_some(RESCUED_DATA))
    }

    /// Whether a file that has changed since it was taken is taken again.
    pub fn allows_overwrites(&self) -> bool {
        self.allow_overwrites
    }

    /// Whether a file that cannot be read is left for later, rather than failing the others.
    pub fn ignores_corrupt_files(&self) -> bool {
        self.ignore_corrupt_files
    }
}

fn one_of<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value.trim()));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        choices.iter().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(" or ")
    })
}

fn flag(value: &str) -> Result<bool, String> {
    one_of(value, &[("true", true), ("false", false)])
}

fn filled(value: &str) -> Result<String, String> {
    if value.is_empty() || value.contains(['\n', '\r']) {
        Err("some text on one line".into())
    } else {
        Ok(value.into())
    }
}

fn character(value: &str) -> Result<Option<u8>, String> {
    match value.as_bytes() {
        [] | [0] => Ok(None),
        [byte] if !byte.is_ascii_whitespace() => Ok(Some(*byte)),
        _ => Err("one ASCII character, or '' for none".into()),
    }
}
