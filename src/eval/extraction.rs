//! Finding an answer in a reply that says more: a letter, a phrase, or code.

use std::sync::LazyLock;

use regex::Regex;

use super::numbers::compiled;

/// The surest first. Of several that one finds, the last counts.
static CHOICES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"\\boxed\{(?:\\text\w*\{)?\(?([A-Z])\b",
        // Before a word, `A` and `I` may be words too.
        r"(?m)\b(?i:answer|choice|option)[* ]*(?i:is\b|[:=])[\s:*$(\[]*(?i:option |choice )?\(?(?:([B-HJ-Z])\b|([A-Za-z])(?: *$|[^\w\s']| [^a-z]))",
        r"\A[\s*(\[]*([A-Za-z])(?:\s*\z|[.):\]*\n])",
    ]
    .map(compiled)
});
static NAMED: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?:\(|\*\*|\b(?i:option|choice) )([A-Z])(?:[).*,]|\s|\z)"));
static FENCE: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?ms)^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\z)"));

/// `None` if it gives no letter, or names several and marks none as its answer.
pub fn choice_in(reply: &str) -> Option<char> {
    let letter = |found: regex::Captures| {
        Some(found.iter().skip(1).flatten().next()?.as_str().chars().next()?.to_ascii_uppercase())
    };
    let only_one_named = || {
        let mut named = NAMED.captures_iter(reply).filter_map(letter);
        let first = named.next()?;
        named.all(|other| other == first).then_some(first)
    };
    CHOICES.iter().find_map(|form| letter(form.captures_iter(reply).last()?)).or_else(only_one_named)
}

/// As whole words, in any case.
pub fn has_phrase(reply: &str, phrase: &str) -> bool {
    let reply = reply.to_lowercase();
    let phrase = phrase.trim().to_lowercase();
    reply.match_indices(&phrase).any(|(at, _)| {
        !reply[..at].ends_with(char::is_alphanumeric) && !reply[at + phrase.len()..].starts_with(char::is_alphanumeric)
    })
}

/// The longest fenced block, since an example of its use often follows. With no fence it is all code.
pub fn code_in(reply: &str) -> &str {
    let blocks = FENCE.captures_iter(reply).filter_map(|found| Some(found.get(1)?.as_str()));
    blocks.max_by_key(|block| block.len()).unwrap_or(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_read_however_it_is_given() {
        for (reply, letter) in [
            ("b", Some('B')),
            ("(C) Paris", Some('C')),
            ("**D.** Because of A", Some('D')),
            ("A cell divides, so the answer is B because (A) is wrong", Some('B')),
            ("Answer: A\n\nOn reflection, ANSWER: C", Some('C')),
            ("The answer is A.", Some('A')),
            (r"\boxed{\text{D}}", Some('D')),
            ("I would pick option B here", Some('B')),
            ("The answer is a planet", None),
            ("Either (A) or (B)", None),
        ] {
            assert_eq!(choice_in(reply), letter, "{reply}");
        }
    }

    #[test]
    fn code_comes_out_of_its_fence_and_a_phrase_is_whole_words() {
        assert_eq!(code_in("So:\n```python\n    return a + b\n```\nUse:\n```\nf()\n```"), "    return a + b\n");
        assert_eq!(["It is new york.", "Newyorker"].map(|reply| has_phrase(reply, "York")), [true, false]);
    }
}
