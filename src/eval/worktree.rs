//! A case's own worktree: the same as a coding agent's, but made from a specimen, and merged nowhere.

use std::sync::Arc;

use super::{
    Evaluation,
    dataset::{Case, Work},
};
use crate::{
    delivery::Furnishing,
    domain::{
        Error, Result, TreeId,
        delivery::{Contents, Pack, TreeRecord},
        text,
    },
    driver::HeldTask,
    os,
    tools::{Shell, Toolbox},
    workspace::{Specimen, TaskTree, Trees},
};

const LONGEST_DIFF: usize = 64_000;

pub struct CaseTree {
    tree: Arc<TaskTree>,
    /// The sandbox, if the case has a model's shell or a check.
    pub shell: Option<Shell>,
}

/// What a case did to its files.
pub struct Changes {
    pub tree: TreeId,
    pub pack: Option<Pack>,
    pub diff: String,
    /// It left files that git ignores, which a check may need and no pack has.
    pub has_ignored_files: bool,
}

impl CaseTree {
    /// As it was when its last call was committed. `tools` are moved into it.
    pub fn open(
        evaluation: &Evaluation,
        held: HeldTask,
        case: &Case,
        origin: &str,
        tools: &mut Toolbox,
    ) -> Result<Self> {
        let order = &held.claimed.order;
        let task = &held.claimed.task;
        let is_prompt = matches!(case.work, Work::Prompt(_));
        let source = tools.workspace.moved_to(case.files.folder.as_ref().unwrap_or(&evaluation.workspace))?;
        let of_the_order = Trees::home_of(&evaluation.workspace, &order.id);
        let name = text::json_digest(&serde_json::json!([source.root(), case.files.digest, origin, is_prompt]));
        let specimen = Specimen::of(&source, case.files.commit.as_deref(), &of_the_order.join(&name[..16]))?;
        let home = of_the_order.join(&*task.id);
        let worktree = specimen.worktree(&home)?;
        let record = held.store.tree_record(&order.id, &task.id)?.unwrap_or_else(|| TreeRecord {
            folder: String::new(),
            start: specimen.tree.clone(),
            contents: Contents::of(specimen.tree.clone()),
            unrecorded_writes: 0,
            conflicts: Vec::new(),
            review: 0,
        });
        if !worktree.trees.has_tree(&record.contents.tree)? {
            for name in held.store.pack_names(&order.id)? {
                worktree.trees.import(&held.store.pack(&order.id, name)?)?;
            }
        }
        worktree.restore(&record.contents)?;
        worktree.show_to_git(&record.start, None)?;

        let mut workspace = tools.workspace.moved_to(&worktree.dir)?;
        if is_prompt {
            workspace = workspace.shown_at(source.root(), &worktree.dir);
        }
        tools.workspace = workspace.into();
        tools.home = source.root().to_owned();
        let is_for_a_model = is_prompt || case.checks().next().is_some();
        let furnishing =
            Furnishing { order, setup: case.files.setup.as_ref(), tools, is_for_a_model, watch: &held.stop.watch() };
        let shell = furnishing.furnish(&worktree, &record.contents.tree, source.root())?;
        tools.shell = shell.with_bounds(|bounds| {
            bounds.readable.push(specimen.lenders());
            // The worktree lacks them already, and the hidden files will take their places.
            bounds.hidden.retain(|path| !path.starts_with(source.root()));
        });
        let tree = Arc::new(TaskTree { worktree, record: record.into() });
        tools.tree = Some(tree.clone());
        Ok(Self { tree, shell: is_for_a_model.then(|| tools.shell.clone()) })
    }

    pub fn changes(&self) -> Result<Changes> {
        let worktree = &self.tree.worktree;
        let start = os::lock(&self.tree.record).start.clone();
        let (contents, pack) = worktree.contents(&start)?;
        let mut diff = worktree.trees.readable_patch(&start, &contents.tree)?;
        if text::cut(&mut diff, LONGEST_DIFF) {
            diff += "\n[The rest is left out.]";
        }
        Ok(Changes {
            pack,
            diff,
            has_ignored_files: !worktree.outputs(&contents.ignored).is_empty(),
            tree: contents.tree,
        })
    }

    /// Makes the files as an earlier run of the case left them.
    pub fn take_over(&self, tree: &TreeId, pack: &Pack) -> Result<()> {
        self.tree.worktree.trees.import(pack)?;
        self.tree.worktree.restore(&Contents::of(tree.clone()))
    }

    pub fn reveal_hidden_files(&self, case: &Case) -> Result<()> {
        let root = &self.tree.worktree.dir;
        case.files.reveal_in(root).map_err(|cause| Error::io("put the hidden files in", root, cause))
    }
}
