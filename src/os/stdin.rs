//! Our standard input. One thread reads it for all who ask, so that none of them is held up or takes another's turn.

use std::{
    io::{self, Read},
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
};

const MOST_AT_ONCE: usize = 1 << 20;

type Asked = (Option<usize>, Box<dyn FnOnce(io::Result<Vec<u8>>) + Send>);

static CONSUMED: AtomicU64 = AtomicU64::new(0);

/// How many bytes have been read.
pub fn consumed() -> u64 {
    CONSUMED.load(Ordering::SeqCst)
}

/// Gives `then` the next `length` bytes, or without one whatever comes next. It gets fewer only at the end.
pub fn read(length: Option<usize>, then: impl FnOnce(io::Result<Vec<u8>>) + Send + 'static) {
    static READER: LazyLock<mpsc::Sender<Asked>> = LazyLock::new(|| {
        let (ask, asked) = mpsc::channel::<Asked>();
        std::thread::spawn(|| asked.into_iter().for_each(|(length, then)| then(next(length))));
        ask
    });
    READER.send((length, Box::new(then))).expect("the reader lives as long as we do");
}

fn next(length: Option<usize>) -> io::Result<Vec<u8>> {
    let mut piece = Vec::new();
    match length {
        Some(length) => _ = io::stdin().take(length as u64).read_to_end(&mut piece)?,
        None => {
            piece.resize(MOST_AT_ONCE, 0);
            let length = io::stdin().read(&mut piece)?;
            piece.truncate(length);
        }
    }
    CONSUMED.fetch_add(piece.len() as u64, Ordering::SeqCst);
    Ok(piece)
}
