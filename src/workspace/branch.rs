//! A commit on a new branch of the user's repository, which leaves their files, index and HEAD alone.

use super::{Trees, git::Git};
use crate::domain::{Code, Error, Result, TreeId, WorktreeRemedy};

impl Trees {
    fn users_repository(&self) -> Git {
        Git::in_folder(&self.checkout)
    }

    /// Returns the commit. A branch that has this tree on this parent is one that a killed command made.
    pub fn commit_to_branch(&self, name: &str, tree: &TreeId, parent: Option<&str>, message: &str) -> Result<String> {
        let refused =
            |message: String| Error::new(Code::InvalidInput, message).remedy(WorktreeRemedy::NameAnotherBranch);
        let reference = format!("refs/heads/{name}");
        if name.starts_with('-')
            || name == "HEAD"
            || self.users_repository().run(&["check-ref-format", &reference]).is_err()
        {
            return Err(refused(format!("git takes no branch named `{name}`")));
        }
        let format = "--format=%(objectname) %(tree) %(parent)";
        let existing = self.users_repository().line(&["for-each-ref", format, &reference])?;
        if let Some((commit, rest)) = existing.split_once(' ') {
            let is_ours = rest == format!("{tree} {}", parent.unwrap_or(""));
            return if is_ours {
                Ok(commit.into())
            } else {
                Err(refused(format!("there is a branch `{name}` already")))
            };
        }
        let wanted = format!("{tree}\n^{}\n", self.tree_of(parent)?);
        let pack = self.git().feed(&["pack-objects", "--revs", "--stdout", "-q"], wanted.as_bytes())?;
        self.users_repository().feed(&["unpack-objects", "-q"], &pack)?;
        let mut arguments = Vec::new();
        if self.users_repository().run(&["var", "GIT_AUTHOR_IDENT"]).is_err() {
            arguments.extend(["-c", "user.name=sq", "-c", "user.email=sq@localhost"]);
        }
        arguments.extend(["commit-tree", "-m", message, tree]);
        arguments.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        let commit = self.users_repository().line(&arguments)?;
        // The empty value says that it must not exist yet.
        self.users_repository().run(&["update-ref", &reference, &commit, ""])?;
        Ok(commit)
    }
}
