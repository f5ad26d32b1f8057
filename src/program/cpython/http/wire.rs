//! HTTP/1.1 as bytes. A head is passed on exactly as it was written, which no client library would let us do: they change
//! the case and the order of its fields.

use std::io::{self, BufRead, Read};

const LARGEST_HEAD: u64 = 1 << 20;
const MOST_FIELDS: usize = 256;

/// Each character of its texts is one byte.
#[derive(Clone)]
pub struct Head {
    pub first_line: String,
    pub fields: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Length(u64),
    Chunked,
    UntilClosed,
}

fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

fn line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(LARGEST_HEAD).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Up to and with the empty line.
fn fields_block(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    loop {
        let line = line(reader)?;
        block.extend(&line);
        if line.trim_ascii().is_empty() {
            return Ok(block);
        }
        if block.len() as u64 > LARGEST_HEAD {
            return Err(malformed("its head is over 1 MiB"));
        }
    }
}

impl Head {
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let first_line = encoding_rs::mem::decode_latin1(line(reader)?.trim_ascii_end()).into_owned();
        if !first_line.starts_with("HTTP/1.") && !first_line.contains(" HTTP/1.") {
            return Err(malformed("it is not HTTP/1.1"));
        }
        let block = fields_block(reader)?;
        let mut room = [httparse::EMPTY_HEADER; MOST_FIELDS];
        let Ok(httparse::Status::Complete((_, fields))) = httparse::parse_headers(&block, &mut room) else {
            return Err(malformed("its header fields cannot be read"));
        };
        let fields = fields
            .iter()
            .map(|field| (field.name.to_owned(), encoding_rs::mem::decode_latin1(field.value).into_owned()));
        Ok(Self { first_line, fields: fields.collect() })
    }

    pub fn text(&self) -> String {
        let fields: String = self.fields.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        format!("{}\r\n{fields}\r\n", self.first_line)
    }

    pub fn bytes(&self) -> Vec<u8> {
        encoding_rs::mem::encode_latin1_lossy(&self.text()).into_owned()
    }

    /// A request's method or target, or a reply's version or status.
    pub fn word(&self, index: usize) -> &str {
        self.first_line.split(' ').nth(index).unwrap_or("")
    }

    pub fn status(&self) -> u16 {
        self.word(1).parse().unwrap_or(0)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, name: &str, part: &str) -> bool {
        self.get(name).is_some_and(|value| value.to_ascii_lowercase().contains(part))
    }

    /// Only if the field is there.
    pub fn change(&mut self, name: &str, value: &str) {
        for (_, old) in self.fields.iter_mut().filter(|(known, _)| known.eq_ignore_ascii_case(name)) {
            value.clone_into(old);
        }
    }

    fn stated_framing(&self) -> Option<Framing> {
        if self.has("transfer-encoding", "chunked") {
            return Some(Framing::Chunked);
        }
        self.get("content-length")?.parse().ok().map(Framing::Length)
    }

    pub fn request_framing(&self) -> Framing {
        self.stated_framing().unwrap_or(Framing::Length(0))
    }

    pub fn has_no_body(&self, method: &str) -> bool {
        method == "HEAD" || matches!(self.status(), 204 | 304)
    }

    pub fn reply_framing(&self, method: &str) -> Framing {
        if self.has_no_body(method) {
            Framing::Length(0)
        } else {
            self.stated_framing().unwrap_or(Framing::UntilClosed)
        }
    }

    pub fn ends_connection(&self) -> bool {
        self.has("connection", "close")
            || (self.first_line.contains("HTTP/1.0") && !self.has("connection", "keep-alive"))
    }
}

impl Framing {
    /// Hands on each piece of a body as it comes.
    pub fn read(self, reader: &mut impl BufRead, take: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut left = match self {
            Self::Length(length) => length,
            Self::UntilClosed => u64::MAX,
            Self::Chunked => return read_chunks(reader, take),
        };
        while left > 0 {
            let available = match reader.fill_buf() {
                // Many servers close TLS without saying so.
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => &[],
                available => available?,
            };
            if available.is_empty() {
                return if self == Self::UntilClosed { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            }
            let length = available.len().min(usize::try_from(left).unwrap_or(usize::MAX));
            take(&available[..length])?;
            reader.consume(length);
            left -= length as u64;
        }
        Ok(())
    }

    /// A piece of a body as it is sent.
    pub fn frame(self, piece: &[u8]) -> Vec<u8> {
        match self {
            Self::Chunked if !piece.is_empty() => {
                [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat()
            }
            _ => piece.to_vec(),
        }
    }

    /// Sends `start`, and then a whole body. What is small goes in one write.
    pub fn write(
        self,
        start: Vec<u8>,
        mut body: impl Read,
        is_whole: bool,
        out: &mut impl io::Write,
    ) -> io::Result<()> {
        let mut unsent = start;
        let mut piece = Vec::new();
        while body.by_ref().take(256 << 10).read_to_end(&mut piece)? > 0 {
            if unsent.len() > 64 << 10 {
                out.write_all(&std::mem::take(&mut unsent))?;
            }
            unsent.extend(self.frame(&piece));
            piece.clear();
        }
        if self == Self::Chunked && is_whole {
            unsent.extend(b"0\r\n\r\n");
        }
        out.write_all(&unsent).and_then(|()| out.flush())
    }
}

fn read_chunks(reader: &mut impl BufRead, take: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    loop {
        match httparse::parse_chunk_size(&line(reader)?) {
            Ok(httparse::Status::Complete((_, 0))) => return fields_block(reader).map(drop),
            Ok(httparse::Status::Complete((_, length))) => Framing::Length(length).read(reader, take)?,
            _ => return Err(malformed("the size of a chunk cannot be read")),
        }
        line(reader)?;
    }
}
