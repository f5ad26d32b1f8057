//! Keeps secrets out of records, and changes nothing that a program computes or passes on.
//!
//! A record has marks in their place. Whatever enters one is hidden, and whatever leaves one is revealed. A program holds
//! credentials as they are, but for those that are granted as secrets, of which it holds placeholders.

mod known;
mod marks;
pub mod tokens;

use std::{convert::Infallible, sync::Mutex};

use serde_json::Value;

use self::{
    known::{Find, Known, Reach, Secret},
    marks::{FIRST_PARTIAL, GARBLED, IN_JSON, Kind, Mark},
    tokens::Token,
};
use crate::{
    domain::{Code, Error, FileRemedy, Result, RunRemedy, call::TokenName, grant::Grants, text},
    os::{self, keyring, secrets},
};

/// Replacing anything shorter would garble ordinary text.
pub const SHORTEST_GRANTED: usize = 4;

#[derive(Default)]
pub struct Masks {
    /// Without one, a record is just what its caller saw, with placeholders for granted secrets. So it is for a model.
    nonce: Option<String>,
    known: Mutex<Known>,
}

/// What is being hidden.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Arguments,
    /// What a script sends by itself. It is revealed again at once.
    Traffic,
    /// The program gets placeholders for the granted secrets in it.
    Reply,
    /// Such as a file, which the program gets exactly.
    Data,
    /// What others read: a value, or printed text. Only the keyring's marks mean anything there.
    Product,
}

/// Whom it is revealed to.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Program,
    /// Policy and grants, which must see hosts and paths. It cannot fail.
    Rules,
    /// A tool that takes no secrets.
    Tool,
    Receiver,
    /// The same, inside a JSON text.
    JsonReceiver,
    /// Whoever reads a `Product`.
    Reader,
}

impl Masks {
    pub fn of_grants(grants: &Grants) -> Self {
        let mut known = Known::default();
        for name in grants.secret_names() {
            if let Some(value) = os::env(name).filter(|value| value.len() >= SHORTEST_GRANTED)
                && known.variable(name).is_none()
            {
                known.learn_variable(name.to_owned(), &value, true);
            }
        }
        Self { nonce: None, known: known.into() }
    }

    /// A run and its forks have one seed.
    pub fn of_run(grants: &Grants, seed: &str) -> Self {
        let nonce = text::sha256(format!("placeholder {seed}"))[..16].to_owned();
        let masks = Self { nonce: Some(nonce.clone()), ..Self::of_grants(grants) };
        os::lock(&masks.known).expect_placeholders(&nonce);
        let mut credentials: Vec<_> = secrets::credentials().collect();
        credentials.sort();
        masks.learn(credentials.into_iter());
        masks
    }

    /// Takes in those variables that are credentials, as from a `.env` file.
    pub fn learn(&self, variables: impl Iterator<Item = (String, String)>) {
        for (name, value) in variables {
            let part = secrets::secret_part(&name, &value);
            if self.nonce.is_some() && part.len() >= secrets::SHORTEST {
                os::lock(&self.known).learn_variable(name, part, false);
            }
        }
    }

    /// Takes in what a reply has handed out, and names those that make it a login.
    pub fn learn_tokens(&self, tokens: &[Token]) -> Vec<TokenName> {
        if self.nonce.is_none() {
            return Vec::new();
        }
        let mut known = os::lock(&self.known);
        let mut names = Vec::new();
        for token in tokens {
            if !token.is_of_login {
                known.learn_token(&token.value);
                continue;
            }
            secrets::register(&token.value);
            let secret = known.learn(&token.value, Reach::widest_for(&token.value));
            if secret.variable.is_none() {
                secret.keep(true);
                names.push(TokenName { label: token.label.clone(), id: secret.id.clone() });
            }
        }
        names
    }

    /// The same for a login that the record answers.
    pub fn recall_tokens(&self, names: &[TokenName]) {
        let mut known = os::lock(&self.known);
        for name in names {
            let secret = known.recall(&name.id);
            secret.reach = Reach::widest_for(&secret.spellings[0]);
            secrets::register(&secret.spellings[0]);
        }
    }

    /// Learns again the credentials that a record stands in for, as revealing it would.
    pub fn recall_all_in(&self, record: &str) {
        let mut known = os::lock(&self.known);
        for id in tokens_in(record) {
            known.recall(id);
        }
    }

    /// What is sent from now on in place of a token that the program still holds.
    pub fn renew(&self, id: &str, value: &str) {
        let mut known = os::lock(&self.known);
        known.learn_token(value);
        known.recall(id).renewed = Some(marks::spellings(value));
    }

    pub fn is_lost(&self, id: &str) -> bool {
        os::lock(&self.known).with_id(id).is_none_or(|secret| secret.is_lost && secret.renewed.is_none())
    }

    pub fn placeholder(&self, name: &str) -> String {
        let mark = Mark { kind: Kind::Placeholder, name, spelling: 0 };
        self.nonce.as_ref().map_or_else(|| mark.to_string(), |nonce| mark.with_nonce(nonce))
    }

    /// How each of the run's placeholders ends, or begins if it has no nonce.
    pub fn sign_of_placeholders(&self) -> String {
        self.nonce.as_ref().map_or("{{sq-secret".into(), |nonce| format!("#{nonce}}}}}"))
    }

    /// Whether a snapshot has a credential in it.
    pub fn has_secret(&self, bytes: &[u8]) -> bool {
        let known = os::lock(&self.known);
        let is_secret =
            |find: &Find| matches!(find, Find::Value { secret, .. } if known.secrets[*secret].reach > Reach::Word);
        let mut finds = known.finder.find(bytes);
        self.nonce.is_some() && finds.any(|(_, find)| is_secret(find))
    }

    pub fn knows_tokens(&self) -> bool {
        os::lock(&self.known).secrets.iter().any(|secret| secret.variable.is_none())
    }

    pub fn hide(&self, text: &mut String, source: Source) {
        let mut known = os::lock(&self.known);
        if source == Source::Traffic
            && let Some(token) = text.strip_prefix("Bearer ")
            && let Some(secret) = known.with_id(&keyring::id_of(token)).filter(|secret| secret.variable.is_none())
        {
            *text = format!("Bearer {}", secret.mark(Kind::Kept, 0));
            return;
        }
        known.finder.replace(text, |find| match *find {
            Find::Lookalike => (source != Source::Product).then(|| marks::ESCAPED.to_owned()),
            Find::Placeholder { .. } if matches!(source, Source::Reply | Source::Data) => None,
            Find::Placeholder { secret, spelling } => {
                Some(known.secrets[secret].mark(Kind::Placeholder, spelling).to_string())
            }
            Find::Value { secret, spelling } => {
                let secret = &known.secrets[secret];
                self.kind_of_mark(secret, source).map(|kind| marked(secret, kind, spelling, source))
            }
        });
        if self.nonce.is_some() {
            secrets::replace_in_urls(text, |value| marked(known.learn_token(value), Kind::Kept, 0, source));
        }
    }

    fn kind_of_mark(&self, secret: &Secret, source: Source) -> Option<Kind> {
        if self.nonce.is_none() {
            return matches!(source, Source::Reply | Source::Data).then_some(Kind::Placeholder);
        }
        match (secret.reach, source) {
            _ if secret.is_lost => Some(Kind::Kept),
            (Reach::Word, Source::Reply | Source::Data) => Some(Kind::Kept),
            (Reach::InPlace | Reach::Word, _) | (Reach::Replies, Source::Arguments) => None,
            (_, Source::Product) => Some(Kind::Kept),
            (_, Source::Reply) if secret.is_granted => Some(Kind::Placeholder),
            _ if secret.variable.is_some() => Some(Kind::Variable),
            _ => Some(Kind::Kept),
        }
    }

    pub fn hidden(&self, text: &str, source: Source) -> String {
        let mut text = text.to_owned();
        self.hide(&mut text, source);
        text
    }

    /// For people: nothing in it can be revealed again.
    pub fn redacted(&self, text: &str) -> String {
        let mut text = self.hidden(text, Source::Traffic);
        redact_marks(&mut text);
        secrets::redact_known(&text)
    }

    pub fn hide_in(&self, value: &mut Value, source: Source) {
        text::each_text(value, &mut |text| self.hide(text, source));
        if source == Source::Arguments && self.nonce.is_some() {
            let mut known = os::lock(&self.known);
            tokens::replace_in_arguments(value, &mut |own| marked(known.learn_token(own), Kind::Kept, 0, source));
        }
    }

    pub fn reveal(&self, text: &mut String, audience: Audience) -> Result<()> {
        let unescapes = self.nonce.is_some() && !matches!(audience, Audience::Rules | Audience::Reader);
        marks::replace(text, unescapes, |mark| match mark.kind {
            Kind::Placeholder => self.fill_placeholder(mark, audience),
            _ if self.nonce.is_none() => Ok(None),
            Kind::Variable => self.fill_variable(mark, audience),
            Kind::Kept => self.fill_kept(mark, audience),
        })
    }

    pub fn reveal_in(&self, value: &mut Value, audience: Audience) -> Result<()> {
        let mut revealed = Ok(());
        text::each_text(value, &mut |text| revealed = self.reveal(text, audience).and(revealed.clone()));
        revealed
    }

    pub fn revealed(&self, value: &Value, audience: Audience) -> Result<Value> {
        let mut value = value.clone();
        self.reveal_in(&mut value, audience).map(|()| value)
    }

    fn fill_placeholder(&self, mut mark: Mark, audience: Audience) -> Result<Option<String>> {
        match audience {
            Audience::Program => return Ok(self.nonce.as_ref().map(|nonce| mark.with_nonce(nonce))),
            Audience::Rules | Audience::Tool | Audience::Reader => return Ok(None),
            Audience::JsonReceiver if mark.spelling == 0 => mark.spelling = IN_JSON,
            Audience::Receiver | Audience::JsonReceiver => {}
        }
        if mark.spelling == GARBLED {
            let message = format!(
                "the program has encoded the placeholder of {} together with other text, so it cannot be filled in",
                mark.name
            );
            return Err(Error::new(Code::InvalidConfig, message).remedy(RunRemedy::EncodeSecretOutside));
        }
        self.fill_variable(mark, audience)
    }

    fn fill_variable(&self, mark: Mark, audience: Audience) -> Result<Option<String>> {
        let known = os::lock(&self.known);
        match known.variable(mark.name).and_then(|secret| secret.spellings.get(mark.spelling)) {
            _ if audience == Audience::Reader => Ok(None),
            None if audience != Audience::Rules => {
                let message = format!("the record of this run stands on the value of {}, which is not set", mark.name);
                Err(Error::new(Code::InvalidConfig, message).remedy(FileRemedy::SetVariable(mark.name.into())))
            }
            value => Ok(value.cloned()),
        }
    }

    fn fill_kept(&self, mark: Mark, audience: Audience) -> Result<Option<String>> {
        let mut known = os::lock(&self.known);
        if audience == Audience::Rules {
            return Ok(known.with_id(mark.name).and_then(|secret| secret.spellings.get(mark.spelling).cloned()));
        }
        let secret = known.recall(mark.name);
        let is_sent = !matches!(audience, Audience::Program | Audience::Reader);
        match &secret.renewed {
            Some(renewed) if is_sent && mark.spelling < FIRST_PARTIAL => Ok(renewed.get(mark.spelling).cloned()),
            _ if is_sent && secret.is_lost => Err(lost_credential()),
            _ => {
                // A stored token is as much a token as one that was just handed out.
                if audience == Audience::Reader && secret.reach == Reach::Replies {
                    secret.reach = Reach::Everywhere;
                }
                Ok(secret.spellings.get(mark.spelling).cloned())
            }
        }
    }
}

/// A replay brings a call's arguments with it, and has its variables. Anything else needs the keyring.
fn marked(secret: &Secret, kind: Kind, spelling: usize, source: Source) -> String {
    let comes_again = matches!(source, Source::Arguments | Source::Traffic)
        || (secret.variable.is_some() && secret.reach > Reach::Word);
    if kind == Kind::Kept && !comes_again {
        secret.keep(source == Source::Product);
    }
    secret.mark(kind, spelling).to_string()
}

/// Makes a record's text one for people.
pub fn redact_marks(record: &mut String) {
    let redact =
        |mark: Mark| Ok::<_, Infallible>((mark.kind != Kind::Placeholder).then(|| secrets::REDACTED.to_owned()));
    let Ok(()) = marks::replace(record, true, redact);
}

pub fn lost_credential() -> Error {
    let message =
        "the run needs a token or a password that is kept out of the store, and this machine does not have it";
    Error::new(Code::InvalidConfig, message).remedy(RunRemedy::RestoreCredential)
}

/// The granted secrets that a record's text would have filled in.
pub fn placeholders_in(record: &str) -> impl Iterator<Item = &str> {
    marks::all_in(record).filter(|mark| mark.kind == Kind::Placeholder).map(|mark| mark.name)
}

/// The ids of its tokens.
pub fn tokens_in(record: &str) -> impl Iterator<Item = &str> {
    marks::all_in(record).filter(|mark| mark.kind == Kind::Kept).map(|mark| mark.name)
}

/// A program's product as the program made it.
pub fn as_made(product: &mut String) {
    if product.contains(keyring::MARK) {
        let _ = Masks::of_run(&Grants::default(), "").reveal(product, Audience::Reader);
    }
}
