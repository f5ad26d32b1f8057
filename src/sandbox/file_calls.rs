//! Python's requests about files, read from the arguments that Monty sends.

use monty_types::{
    CallArgs, FileMode, ObjectRef,
    unstable::{MontyNode, node},
};

pub struct FileCall {
    /// Absolute and without `..`, in the sandbox's own view.
    pub path: String,
    pub operation: Operation,
}

pub enum Operation {
    Exists,
    IsFile,
    IsDir,
    IsSymlink,
    Stat,
    Resolve,
    Absolute,
    Read {
        as_text: bool,
    },
    List,
    Scan {
        max_depth: Option<u32>,
        follow_symlinks: bool,
        pattern: Option<Vec<String>>,
        case_sensitive: Option<bool>,
        recurse_symlinks: bool,
    },
    Open(FileMode),
    /// `length` is in characters for text, and is what the call returns.
    Write {
        data: Vec<u8>,
        length: usize,
        appends: bool,
    },
    MakeFolder {
        parents: bool,
        exist_ok: bool,
    },
    RemoveFile,
    RemoveFolder,
    Rename {
        to: String,
    },
}

fn path_of(value: ObjectRef) -> Option<String> {
    if let MontyNode::Path(path) | MontyNode::String(path) = node(value) { Some(path.to_string()) } else { None }
}

impl FileCall {
    /// `None` if it is not about a file.
    pub fn read(name: &str, arguments: &CallArgs) -> Option<Self> {
        let switch = |name| arguments.kwarg(name).and_then(|value| value.as_bool());
        let write = |appends| match node(arguments.arg(1)?) {
            MontyNode::String(text) => {
                Some(Operation::Write { data: text.as_bytes().to_vec(), length: text.chars().count(), appends })
            }
            MontyNode::Bytes(bytes) => Some(Operation::Write { data: bytes.to_vec(), length: bytes.len(), appends }),
            _ => None,
        };
        let operation = match name {
            "Path.exists" => Operation::Exists,
            "Path.is_file" => Operation::IsFile,
            "Path.is_dir" => Operation::IsDir,
            "Path.is_symlink" => Operation::IsSymlink,
            "Path.stat" => Operation::Stat,
            "Path.resolve" => Operation::Resolve,
            "Path.absolute" => Operation::Absolute,
            "Path.read_text" => Operation::Read { as_text: true },
            "Path.read_bytes" => Operation::Read { as_text: false },
            "Path.iterdir" => Operation::List,
            "Path.scan" => Operation::Scan {
                max_depth: arguments.kwarg("max_depth").and_then(|depth| depth.as_int()?.try_into().ok()),
                follow_symlinks: switch("follow_symlinks")?,
                pattern: arguments.kwarg("pattern").and_then(|parts| parts.items()?.into_iter().map(path_of).collect()),
                case_sensitive: switch("case_sensitive"),
                recurse_symlinks: switch("recurse_symlinks")?,
            },
            "open" => Operation::Open(arguments.arg(1)?.as_str()?.parse().ok()?),
            "Path.write_text" | "Path.write_bytes" => write(false)?,
            "Path.append_text" | "Path.append_bytes" => write(true)?,
            "Path.mkdir" => Operation::MakeFolder { parents: switch("parents")?, exist_ok: switch("exist_ok")? },
            "Path.unlink" => Operation::RemoveFile,
            "Path.rmdir" => Operation::RemoveFolder,
            "Path.rename" => Operation::Rename { to: path_of(arguments.arg(1)?)? },
            _ => return None,
        };
        Some(Self { path: path_of(arguments.arg(0)?)?, operation })
    }
}
