//! A script's standard input, which is ours. It is recorded in pieces, and a replay gets them again.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, IsTerminal, Read, Write},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use super::{
    entries::{Entry, Moment, Past},
    inbox::{Event, Post},
    link::Asker,
};
use crate::tools::vault::{Content, Vault};
use crate::{
    domain::{Error, Result, text},
    driver::baseline,
    os::stdin,
    program::host::Host,
    store::LASTING_ACCEPTANCE,
};

const MOST_INLINE: usize = 16 << 10;

pub struct Input {
    vault: Arc<Vault>,
    post: Post,
    recorded: BTreeMap<usize, Content>,
    /// How many pieces and bytes the script has had.
    pieces: usize,
    offset: u64,
    /// Who waits, and the recorded piece that is being compared with what comes now.
    waiting: Option<(Asker, Option<Vec<u8>>)>,
    is_ours: bool,
    /// This command was given none, so the record is all that there is.
    is_empty: bool,
}

impl Input {
    pub fn new(host: &Host, moments: &[Moment], vault: Arc<Vault>, post: Post) -> Self {
        let mut recorded = BTreeMap::new();
        for moment in moments {
            if let Past::Entry(entry) = &moment.what
                && let Entry::Input { number, content } = &**entry
            {
                recorded.insert(*number, content.clone());
            }
        }
        let is_ours = host.driver.held.spectator.lends_console();
        Self { vault, post, recorded, pieces: 0, offset: 0, waiting: None, is_ours, is_empty: !is_ours }
    }

    pub fn has_terminal(&self) -> bool {
        self.is_ours && io::stdin().is_terminal()
    }

    /// Whether a command that inherits the script's input can simply be given ours.
    pub fn is_unread_data(&self) -> bool {
        self.is_ours && self.pieces == 0 && !self.has_terminal()
    }

    pub fn is_awaited(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn ask(&mut self, host: &mut Host, asker: Asker) -> Result<()> {
        let Some(content) = self.recorded.get(&self.pieces) else {
            if self.is_empty {
                return self.end_unread(host, asker);
            }
            self.read(asker, None);
            return Ok(());
        };
        let mut piece = Vec::new();
        self.vault.read(content, &host.driver.tools.masks)?.read_to_end(&mut piece).map_err(unreadable)?;
        // A person does not type it again, but a pipe starts from its beginning.
        if self.is_empty || self.has_terminal() || self.offset < stdin::consumed() {
            self.give(asker, &piece);
        } else {
            self.read(asker, Some(piece));
        }
        Ok(())
    }

    fn end_unread(&mut self, host: &mut Host, asker: Asker) -> Result<()> {
        if self.recorded.last_key_value().is_some_and(|(_, last)| *last != Content::Text(String::new())) {
            let change = "its standard input is gone, of which it had read only a part; run it with that input again (once accepted, the input ends here)";
            baseline::require_accepted(host.driver.held, change, &format!("{LASTING_ACCEPTANCE}stdin:end"))?;
        }
        self.record(host, asker, &[])
    }

    fn read(&mut self, asker: Asker, recorded: Option<Vec<u8>>) {
        let post = self.post.clone();
        let length = recorded.as_ref().map(|piece| piece.len().max(1));
        stdin::read(length, move |piece| post.send(Event::Input(piece)));
        self.waiting = Some((asker, recorded));
    }

    pub fn has_come(&mut self, host: &mut Host, piece: io::Result<Vec<u8>>) -> Result<()> {
        let Some((asker, recorded)) = self.waiting.take() else { return Ok(()) };
        let piece = piece.map_err(unreadable)?;
        let Some(recorded) = recorded else { return self.record(host, asker, &piece) };
        self.is_empty = piece.is_empty() && self.offset == 0;
        if piece != recorded && !self.is_empty {
            let change = "its standard input has changed (once accepted, it keeps what it has read)";
            let fingerprint = format!("{LASTING_ACCEPTANCE}stdin:{}", text::sha256(&piece));
            baseline::require_accepted(host.driver.held, change, &fingerprint)?;
        }
        self.give(asker, &recorded);
        Ok(())
    }

    fn record(&mut self, host: &mut Host, asker: Asker, piece: &[u8]) -> Result<()> {
        let mut spool = self.vault.spool(MOST_INLINE);
        spool.write_all(piece).map_err(unreadable)?;
        let content = self.vault.keep_masked(spool.finish(), &host.driver.tools.masks).map_err(unreadable)?;
        Entry::Input { number: self.pieces, content }.note(host)?;
        self.give(asker, piece);
        Ok(())
    }

    fn give(&mut self, asker: Asker, piece: &[u8]) {
        self.pieces += 1;
        self.offset += piece.len() as u64;
        asker.answer(&BASE64_STANDARD.encode(piece));
    }

    /// `getpass`. What is typed is not recorded, so a replay asks again.
    pub fn password(&self, prompt: &str) -> Option<String> {
        if !self.is_ours {
            return None;
        }
        let mut terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
        let usual = tcgetattr(&terminal).ok()?;
        let mut silent = usual.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        tcsetattr(&terminal, OptionalActions::Flush, &silent).ok()?;
        let typed = terminal
            .write_all(text::printable(prompt).as_bytes())
            .ok()
            .and_then(|()| io::BufReader::new(&terminal).lines().next());
        tcsetattr(&terminal, OptionalActions::Now, &usual).ok()?;
        writeln!(terminal).ok()?;
        typed?.ok().inspect(|password| crate::os::secrets::register(password))
    }
}

fn unreadable(cause: io::Error) -> Error {
    Error::io("read", "standard input".as_ref(), cause)
}
