//! Finding an answer in a reply that says more: a letter, a phrase, or code.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::matching::compiled;

/// The surest first. Of several that one finds, the last counts.
static CHOICES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"(?:\\boxed\{(?:\\text\w*\{)?|<answer>\s*)\(?([A-Z])\b",
        // Before a word, `A` and `I` may be words too.
        r#"(?m)(?i:\b(?:answer|choice|option)["* ]*(?:is\b|[:=]))[\s:*$"(\[]*(?i:option |choice )?\(?(?:([B-HJ-Z])\b|([A-Za-z])(?: *$|[^\w\s']| [^a-z]))"#,
        r"(?m)\b([A-Z])(?:\)?\** is (?:(?:the )?(?:correct|right)|the best (?:answer|choice|option))\b|[.)] (?i:correct)\b)",
        // A reply that goes through the options begins with the first, and has not chosen it.
        r"\A[\s*(\[]*([A-Za-z])(?:\s*\z|[.):\]*\n](?:[^\n]|\n+[^B(*\n]|\n+B[^.):])*\s*\z)",
    ]
    .map(compiled)
});
static LAST_WORD: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?:\b(?:is|be|[Ii]t's|[Ss]o|with|pick|choose)|[^\x00-\x7f]) \(?([A-Z])[).!。]*\s*\z|\bI think it's \(?([A-Z])\)?[,.!]",
    )
});
static RULED_OUT: LazyLock<Regex> = LazyLock::new(|| compiled(r"\bnot (?i:option |choice )?[(*]*[A-Z]\b[)*]*"));
static CALLED_WRONG: LazyLock<Regex> = LazyLock::new(|| {
    let before =
        r"(?i:\b(?:wrong|incorrect) (?:answer|choice|option)(?: is:?|:)[ *]+(?:option |choice )?)[(*]*([A-Z])\b[)*]*";
    let after = r"[(*]*\b([A-Z])[)*]* is (?:also )?(?:wrong|incorrect|not (?:correct|right))\b";
    compiled(&format!("{before}|{after}"))
});
static NAMED: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?:\(|\*\*|\b(?i:option|choice) )([A-Z])(?:[).*,]|\s|\z)"));
static CAPITAL: LazyLock<Regex> = LazyLock::new(|| compiled(r"\b[A-HJ-Z]\b"));
static FENCE: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?ms)^([ \t]*)```([^\n`]*)\n(.*?)(?:^[ \t]*```|\z)"));
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"(?m)^\s*(?:(?:async|export|pub|public) )*(?:def|class|function|func|fn) (\w+)"));
static CALL: LazyLock<Regex> = LazyLock::new(|| compiled(r"(\w+)\("));
const NOT_CODE: [&str; 5] = ["text", "txt", "plaintext", "output", "console"];

/// `None` if it gives no letter, or names several and marks none as its answer.
pub fn choice_in(reply: &str) -> Option<char> {
    let reply = RULED_OUT.replace_all(without_thinking(reply), "-");
    let standing = CALLED_WRONG.replace_all(&reply, "-");
    let marked = CHOICES.iter().chain([&*LAST_WORD]).find_map(|form| letters(form, &standing).last());
    // To call one option wrong, and name no other, answers a question that asks which is wrong.
    let called_wrong = || if CAPITAL.is_match(&standing) { None } else { only_one(letters(&CALLED_WRONG, &reply)) };
    marked.or_else(|| only_one(letters(&NAMED, &standing))).or_else(called_wrong)
}

fn letters<'a>(form: &'a Regex, reply: &'a str) -> impl Iterator<Item = char> {
    form.captures_iter(reply).filter_map(|found| {
        let letter = found.iter().skip(1).flatten().next()?.as_str().parse::<char>().ok()?;
        Some(letter.to_ascii_uppercase())
    })
}

fn only_one(mut letters: impl Iterator<Item = char>) -> Option<char> {
    let first = letters.next()?;
    letters.all(|other| other == first).then_some(first)
}

/// Some servers leave a model's reasoning in its reply.
pub fn without_thinking(reply: &str) -> &str {
    reply.rsplit_once("</think>").map_or(reply, |(_, said)| said)
}

/// As whole words, in any case.
pub fn has_phrase(reply: &str, phrase: &str) -> bool {
    let reply = reply.to_lowercase();
    let phrase = phrase.trim().to_lowercase();
    reply.match_indices(&phrase).any(|(at, _)| {
        !reply[..at].ends_with(char::is_alphanumeric) && !reply[at + phrase.len()..].starts_with(char::is_alphanumeric)
    })
}

/// The longest fenced block that is neither an example of another's use, nor output. With no fence it is all code.
pub fn code_in(reply: &str) -> String {
    let reply = without_thinking(reply);
    let blocks: Vec<_> = FENCE.captures_iter(reply).map(|found| found.extract().1).collect();
    let all_defined: HashSet<_> = blocks.iter().flat_map(|[_, _, code]| names(&DEFINITION, code)).collect();
    let is_example = |code: &str| {
        let own = names(&DEFINITION, code);
        names(&CALL, code).iter().any(|name| all_defined.contains(name) && !own.contains(name))
    };
    let merit = |[_, language, code]: &[&str; 3]| (!NOT_CODE.contains(&language.trim()), !is_example(code), code.len());
    let Some([indent, _, code]) = blocks.iter().copied().max_by_key(merit) else { return reply.to_owned() };
    // A fence in a list is indented, and its code with it.
    code.split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line)).collect()
}

fn names<'a>(form: &Regex, code: &'a str) -> HashSet<&'a str> {
    form.captures_iter(code).map(|found| found.extract::<1>().1[0]).collect()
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
            (r#"{"answer": "C"}"#, Some('C')),
            ("A. Wrong\nB. Wrong\nC. Correct\nD. Wrong", Some('C')),
            ("C. A common wrong answer is B.", Some('C')),
            ("The answer is not A. It's C.", Some('C')),
            ("A tempts, but D is correct.", Some('D')),
            ("答案是 C", Some('C')),
            ("A) is incorrect because it is too small. The right one is B).", Some('B')),
            ("(A) is wrong, (B) is wrong, so it must be (C).", Some('C')),
            ("Option B is the best choice. A common wrong answer is C.", Some('B')),
            ("I think it's D, since vitamin C is water-soluble.", Some('D')),
            ("Of these statements, (C) is incorrect.", Some('C')),
            ("(A) is wrong, and (B) is also wrong.", None),
            ("The answer is not (B).", None),
            ("Correct answer: B\nWrong answer: C", Some('B')),
            ("The answer is B. A common wrong answer is: C.", Some('B')),
            ("The answer is B. The tempting but incorrect answer is option C.", Some('B')),
            ("A is incorrect. That leaves B.", None),
            ("B. Vitamin C is best absorbed with food.", Some('B')),
            ("You might think it's A, but the data point to (B).", Some('B')),
            ("A. One view\nB. Another", None),
            ("The answer is a planet", None),
            ("Either (A) or (B)", None),
        ] {
            assert_eq!(choice_in(reply), letter, "{reply}");
        }
    }

    #[test]
    fn code_comes_out_of_its_fence_and_a_phrase_is_whole_words() {
        assert_eq!(code_in("So:\n```python\n    return a + b\n```\nUse:\n```\nf()\n```"), "    return a + b\n");
        assert_eq!(code_in("1. So:\n   ```\n   def f():\n       pass\n   ```"), "def f():\n    pass\n");
        for after in
            ["python\nprint(add(1, 2))  # prints the sum, 3", "text\nThe sum of 1 and 2 is 3, and that is all."]
        {
            let reply = format!("```python\ndef add(a, b): return a + b\n```\nThen:\n```{after}\n```");
            assert_eq!(code_in(&reply), "def add(a, b): return a + b\n");
        }
        assert_eq!(code_in("```\nprint(sum(numbers))\n```\n```\ndef test(): pass\n```"), "print(sum(numbers))\n");
        assert_eq!(["It is new york.", "Newyorker"].map(|reply| has_phrase(reply, "York")), [true, false]);
    }
}
