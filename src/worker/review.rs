//! What a reviewer is asked, and what follows from its verdict.

use serde_json::json;

use crate::{
    delivery::Workplace,
    domain::{
        Code, Error, Remedy, Result,
        order::Artifact,
        review::{self, Review},
        task::Role,
    },
    driver::HeldTask,
};

pub fn prompt(workplace: Option<&Workplace>) -> Result<String> {
    let change = match workplace.map(Workplace::diff_so_far).transpose()? {
        Some(diff) if diff.is_empty() => "\n\nNo file has been changed.".to_owned(),
        Some(diff) => format!("\n\nThe change to review, which the files already have:\n{diff}"),
        None => String::new(),
    };
    Ok(format!("{change}\n\n{}", review::DEMAND))
}

/// A missing verdict blocks only where it stands between a patch and its merge.
pub fn judge(held: HeldTask, reply: &str, is_in_worktree: bool, kept: &mut Vec<Artifact>) -> Result<()> {
    let role = Role::Reviewer;
    let (facts, objection) = match Review::in_reply(reply) {
        Ok(review) => (
            json!({ "role": role, "review_verdict": review.verdict, "review_summary": review.summary, "review_issues": review.issues }),
            (!review.approves()).then(|| format!("Reviewer requested changes: {}", review.objections())),
        ),
        Err(flaw) => (
            json!({ "role": role, "verdict": "invalid", "error": flaw }),
            is_in_worktree.then(|| format!("Reviewer did not emit the required SUPERQODE_REVIEW JSON verdict: {flaw}")),
        ),
    };
    kept.push(Artifact { kind: "review".into(), ..Artifact::of_result(reply, facts) });
    let remedy = Remedy::ReviewAgain(held.claimed.order.id.clone());
    objection.map_or(Ok(()), |objection| Err(Error::new(Code::ReviewFailed, objection).remedy(remedy)))
}
