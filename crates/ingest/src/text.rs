//! A file's bytes as text, a window at a time: unzipped if need be, and decoded from whatever it
//! was saved as.

use std::io::{Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use crate::error::Fault;

const CHUNK: usize = 256 << 10;
const LONGEST_RECORD: usize = 128 << 20;

/// Western text never has this many accented letters in a row; Cyrillic, Greek and CJK text nearly
/// always does.
const FOREIGN_RUN: usize = 4;

pub(crate) struct Text {
    input: Box<dyn Read>,
    decoder: Decoder,
    certainty: Certainty,
    window: String,
    /// Where the unread text starts in the window.
    start: usize,
    lines_before_window: u64,
    ended: bool,
}

#[derive(PartialEq)]
enum Certainty {
    /// All has been ASCII so far.
    Open,
    Guessed,
    Known,
}

impl Text {
    pub(crate) fn open(
        input: impl Read + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Fault> {
        let (mut head, mut input) = peek(Box::new(input))?;
        if head.starts_with(&[0x1f, 0x8b]) {
            (head, input) = peek(Box::new(MultiGzDecoder::new(input)))?;
        }
        let encoding =
            Encoding::for_bom(&head).map(|(marked, _)| marked).or(encoding).or(match head[..] {
                [1..=255, 0, 1..=255, 0] => Some(UTF_16LE),
                [0, 1..=255, 0, 1..=255] => Some(UTF_16BE),
                _ => None,
            });
        Ok(Self {
            input,
            decoder: encoding.unwrap_or(UTF_8).new_decoder_with_bom_removal(),
            certainty: if encoding.is_some() { Certainty::Known } else { Certainty::Open },
            window: String::new(),
            start: 0,
            lines_before_window: 0,
            ended: false,
        })
    }

    /// What has been decoded and not yet consumed.
    pub(crate) fn rest(&self) -> &str {
        &self.window[self.start..]
    }

    /// Whether `rest` reaches the end of the file.
    pub(crate) fn ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// The line, from 1, at an offset into `rest`. It counts, so it is for errors.
    pub(crate) fn line(&self, offset: usize) -> u64 {
        self.lines_before_window + lines(&self.window.as_bytes()[..self.start + offset]) + 1
    }

    /// Makes `rest` longer. It at least doubles, so that a long record is not scanned over and
    /// over.
    pub(crate) fn extend(&mut self) -> Result<(), Fault> {
        if self.rest().len() > LONGEST_RECORD {
            let message = format!(
                "a record is longer than {} MB; is a quote left open?",
                LONGEST_RECORD >> 20
            );
            return Err(Fault::new(message).at(self.line(0)));
        }
        self.lines_before_window = self.line(0) - 1;
        self.window.drain(..self.start);
        self.start = 0;

        let wanted = CHUNK.max(self.window.len());
        let mut bytes = Vec::with_capacity(wanted);
        self.ended = read(&mut self.input, wanted, &mut bytes)? < wanted;
        if self.certainty == Certainty::Open && !bytes.is_ascii() {
            self.guess(&mut bytes)?;
        }
        let decoded = self.window.len();
        self.window.reserve(
            self.decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0),
        );
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(&bytes, &mut self.window, self.ended);

        let fresh = &self.window[decoded..];
        let undecodable = |offset| {
            let name = self.decoder.encoding().name();
            let message =
                format!("this is not {name} text; if the file is whole, name its `encoding`");
            Err(Fault::new(message).at(self.line(decoded + offset)))
        };
        let foreign = if self.certainty == Certainty::Guessed { foreign_run(fresh) } else { None };
        match memchr::memchr(0, fresh.as_bytes()).or(foreign) {
            Some(offset) => undecodable(offset),
            None if result != DecoderResult::InputEmpty => undecodable(fresh.len()),
            None => Ok(()),
        }
    }

    /// Settles on UTF-8 if the first bytes past ASCII are a character of it, and otherwise on
    /// Windows-1252.
    fn guess(&mut self, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        read(&mut self.input, 3, bytes)?;
        let first = Encoding::ascii_valid_up_to(bytes);
        let is_legacy = std::str::from_utf8(&bytes[first..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_some());
        self.certainty = if is_legacy { Certainty::Guessed } else { Certainty::Known };
        if is_legacy {
            self.decoder = WINDOWS_1252.new_decoder_without_bom_handling();
        }
        Ok(())
    }
}

fn lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

fn foreign_run(text: &str) -> Option<usize> {
    let mut run = 0;
    text.find(|letter: char| {
        run = if letter.is_ascii() { 0 } else { run + 1 };
        run >= FOREIGN_RUN
    })
}

fn read(input: &mut dyn Read, most: usize, bytes: &mut Vec<u8>) -> Result<usize, Fault> {
    input
        .take(most as u64)
        .read_to_end(bytes)
        .map_err(|error| Fault::new(format!("cannot read it to its end: {error}")))
}

/// The first four bytes, and the input as if they had not been read.
fn peek(mut input: Box<dyn Read>) -> Result<(Vec<u8>, Box<dyn Read>), Fault> {
    let mut head = Vec::new();
    read(&mut input, 4, &mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}
