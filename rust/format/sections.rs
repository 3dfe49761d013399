//! The frame of a file: its header, its tagged sections of known length, and its checksum.

use std::io::{self, BufReader, BufWriter, Read, Write};

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::faults::{damage, fault, require};
use crate::util::error::{Error, Result};
use crate::util::memory::ensure_room;

const MAGIC: &[u8; 8] = b"HORNBEAM";
const END: Tag = Tag::needed("end");
/// The bytes that pass to or from the caller at a time.
const BUFFER_BYTES: usize = 1 << 18;
/// The CRC-32 of any bytes that end in their own CRC-32.
const CRC_RESIDUE: u32 = 0x2144_DF1C;
/// A decoded tree takes up to about this many times the bytes of its section.
const EXPANSION: usize = 8;

/// The name of a section, and whether a reader that does not know it must refuse the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag {
    name: &'static str,
    is_needed: bool,
}

impl Tag {
    /// A section without which the model would give other answers.
    pub const fn needed(name: &'static str) -> Self {
        Self { name, is_needed: true }
    }

    /// A section that only adds to what can be asked of the model.
    pub const fn optional(name: &'static str) -> Self {
        Self { name, is_needed: false }
    }
}

pub(super) struct Section {
    pub tag: Tag,
    pub payload: Vec<u8>,
}

pub(super) fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let (value, surplus) = postcard::take_from_bytes(payload).map_err(fault)?;
    require(surplus.is_empty(), "a section's length")?;
    Ok(value)
}

/// A stream that keeps the checksum of all that has passed.
struct Checksummed<S> {
    stream: S,
    hasher: Hasher,
    /// Why reading stopped. The decoder would report it as the end of the file.
    failure: Option<io::Error>,
}

impl<S> Checksummed<S> {
    fn new(stream: S) -> Self {
        Self { stream, hasher: Hasher::new(), failure: None }
    }
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let n_written = self.stream.write(&bytes[..bytes.len().min(BUFFER_BYTES)])?;
        self.hasher.update(&bytes[..n_written]);
        Ok(n_written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

impl<R: Read> Read for Checksummed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_some() {
            return Ok(0);
        }
        let length = buffer.len().min(BUFFER_BYTES);
        let n_read = match self.stream.read(&mut buffer[..length]) {
            Err(cause) if cause.kind() != io::ErrorKind::Interrupted => {
                self.failure = Some(cause);
                0
            }
            result => result?,
        };
        self.hasher.update(&buffer[..n_read]);
        Ok(n_read)
    }
}

pub(super) struct SectionWriter<W: Write>(BufWriter<Checksummed<W>>);

impl<W: Write> SectionWriter<W> {
    pub fn new(sink: W, version: u32) -> Result<Self> {
        let mut sink = BufWriter::with_capacity(BUFFER_BYTES, Checksummed::new(sink));
        sink.write_all(MAGIC)?;
        sink.write_all(&version.to_le_bytes())?;
        Ok(Self(sink))
    }

    pub fn add(&mut self, Tag { name, is_needed }: Tag, value: &impl Serialize) -> Result<()> {
        let payload = postcard::to_stdvec(value).expect("a Vec takes any bytes");
        self.0.write_all(&[name.len() as u8])?;
        self.0.write_all(name.as_bytes())?;
        self.0.write_all(&[is_needed.into()])?;
        self.0.write_all(&(payload.len() as u64).to_le_bytes())?;
        Ok(self.0.write_all(&payload)?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.add(END, &())?;
        self.0.flush()?;
        let checksum = self.0.get_ref().hasher.clone().finalize();
        self.0.write_all(&checksum.to_le_bytes())?;
        Ok(self.0.flush()?)
    }
}

pub(super) struct SectionReader<R>(BufReader<Checksummed<R>>);

impl<R: Read> SectionReader<R> {
    /// The reader, and the file's version.
    pub fn open(source: R) -> Result<(Self, u32)> {
        let mut file = Self(BufReader::with_capacity(BUFFER_BYTES, Checksummed::new(source)));
        let version = match file.array() {
            Ok(magic) if magic == *MAGIC => file.array().map(u32::from_le_bytes),
            _ => Err(fault("this is not a hornbeam file")),
        };
        file.check_stream()?;
        Ok((file, version?))
    }

    /// The next section among the `known` ones, or `None` at the end.
    pub fn next(&mut self, known: &[Tag]) -> Result<Option<Section>> {
        loop {
            let [name_length] = self.array()?;
            let name = self.bytes(name_length.into())?;
            let [is_needed] = self.array()?;
            let length = u64::from_le_bytes(self.array()?);
            if name == END.name.as_bytes() {
                return Ok(None);
            }
            if let Some(&tag) = known.iter().find(|tag| tag.name.as_bytes() == name) {
                return Ok(Some(Section { tag, payload: self.bytes(length)? }));
            }
            if is_needed != 0 {
                return Err(fault(format!(
                    "it needs the section {:?}, which this version does not know; upgrade hornbeam",
                    String::from_utf8_lossy(&name)
                )));
            }
            io::copy(&mut self.0.by_ref().take(length), &mut io::sink())?;
        }
    }

    /// As [`Self::next`], where the file must go on.
    pub fn expect(&mut self, known: &[Tag]) -> Result<Section> {
        self.next(known)?.ok_or_else(|| damage("its list of sections"))
    }

    /// The next value of a file that has no sections.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut scratch = [0; size_of::<f64>()];
        Ok(postcard::from_io((&mut self.0, &mut scratch)).map_err(fault)?.0)
    }

    /// The next `length` bytes. Memory is taken only as they arrive, so a false length costs none.
    pub fn bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.by_ref().take(length).read_to_end(&mut bytes)?;
        if (bytes.len() as u64) < length {
            return Err(truncated());
        }
        ensure_room(bytes.len().saturating_mul(EXPANSION))?;
        Ok(bytes)
    }

    /// Reads to the end, and passes on what was `parsed` if the checksum holds.
    /// A wrong checksum explains any other fault, so it is the one to report.
    pub fn verify<T>(mut self, parsed: Result<T>) -> Result<T> {
        if let Err(Error::OutOfMemory(_)) = parsed {
            return parsed;
        }
        let n_left = io::copy(&mut self.0, &mut io::sink())?;
        self.check_stream()?;
        if self.0.into_inner().hasher.finalize() != CRC_RESIDUE {
            return Err(fault("the checksum is wrong, so the file is truncated or altered"));
        }
        let value = parsed?;
        require(n_left == size_of::<u32>() as u64, "its length")?;
        Ok(value)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map_err(|_| truncated())?;
        Ok(bytes)
    }

    fn check_stream(&mut self) -> Result<()> {
        self.0.get_mut().failure.take().map_or(Ok(()), |cause| Err(cause.into()))
    }
}

fn truncated() -> Error {
    fault("the file is truncated")
}
