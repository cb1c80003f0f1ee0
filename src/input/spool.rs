//! An append-only sequence of values in bounded memory.

use std::{
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    iter,
    marker::PhantomData,
};

use serde::{Serialize, de::DeserializeOwned};
use tempfile::SpooledTempFile;

/// Size above which a spool spills to an anonymous temporary file.
const MAX_MEMORY_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// Values are stored as JSON Lines. The format must be self-describing, since rows skip absent fields.
pub(crate) struct Spool<T> {
    file: SpooledTempFile,
    write_buffer: Vec<u8>,
    value_type: PhantomData<fn(T) -> T>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(MAX_MEMORY_BYTES), write_buffer: Vec::new(), value_type: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    /// Appends `value`. After an error, the spool must be discarded.
    pub fn push(&mut self, value: &T) -> io::Result<()> {
        serde_json::to_writer(&mut self.write_buffer, value)?;
        self.write_buffer.push(b'\n');
        if self.write_buffer.len() >= BUFFER_BYTES { self.flush_buffer() } else { Ok(()) }
    }

    /// Yields every value in insertion order, without removing any.
    pub fn iter(&mut self) -> io::Result<impl Iterator<Item = io::Result<T>>> {
        self.flush_buffer()?;
        self.file.rewind()?;
        let (mut reader, mut line) = (BufReader::with_capacity(BUFFER_BYTES, &mut self.file), String::new());
        Ok(iter::from_fn(move || {
            line.clear();
            match reader.read_line(&mut line) {
                Ok(0) => None,
                Ok(_) => Some(serde_json::from_str(&line).map_err(io::Error::from)),
                Err(error) => Some(Err(error)),
            }
        }))
    }

    fn flush_buffer(&mut self) -> io::Result<()> {
        // An iterator may have stopped before the end of the file.
        self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&self.write_buffer)?;
        self.write_buffer.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Review};

    #[test]
    fn values_round_trip_repeatedly_in_memory_and_on_disk() {
        let (millisecond, updated_at, id) = (Some(7), Some(9), Some("a\nb".to_owned()));
        let text = "x".repeat(MAX_MEMORY_BYTES / 3);
        let review = Review { rating: 0.1 + 0.2, millisecond, updated_at, id: id.clone(), text, ..Review::default() };
        let values = [(review, Event { millisecond, updated_at, id, ..Event::default() }), Default::default()];
        let (mut spool, mut expected) = (Spool::default(), Vec::new());
        for value in values.iter().cycle().take(8) {
            // Leave the read position inside the file.
            spool.iter().unwrap().next();
            spool.push(value).unwrap();
            expected.push(value.clone());
            assert!(spool.iter().unwrap().map(Result::unwrap).eq(expected.iter().cloned()));
        }
        assert!(spool.file.is_rolled());
    }
}
