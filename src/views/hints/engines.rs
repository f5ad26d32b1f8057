//! Engines.

use std::path::Path;

use crate::domain::{
    EngineRemedy,
    text::{shell_word, to_json},
};

pub fn words(remedy: &EngineRemedy) -> String {
    match remedy {
        EngineRemedy::UseStep => "It did not happen. Put that work in a function marked `@sq.step`, after `import sq`, and run it again; with --reuse if it has had effects.".into(),
        EngineRemedy::NamePython => "Install Python 3.10 or newer, or name one with --python PATH.".into(),
        EngineRemedy::InstallPackage(python) => format!("Install the package that has it, with `{} -m pip install`, or name another Python with --python PATH. Then run it again.", shell_word(python)),
        EngineRemedy::UseCpython => "Nothing ran. Change those lines, or use your own Python with --engine cpython.".into(),
        EngineRemedy::LoadAnewOrOverwrite(order) => format!("Its other work is done and kept. To work the value out anew, and repeat no effect: sq work fork {order}\nTo overwrite it: sq work resume {order} --accept-drift --reason 'why'"),
        EngineRemedy::SeeWaysOn => "It was left untouched. Run the same command, which says how to go on with the old content or the new.".into(),
        EngineRemedy::UseMonty => "Nothing ran. Leave out --engine cpython.".into(),
        EngineRemedy::AllowAllOrCpython => "Nothing ran. To run it with all your rights, add -A or --engine cpython.".into(),
        EngineRemedy::SameOrNewCall(order) => format!(
            "Nothing was sent. Say which it is, then run the same command again, or leave it to a worker:\n  \
             sq work resume {order} --accept-drift --reason 'the same call'   # the calls of that line get their recorded outcomes\n  \
             sq work resume {order} --send-new-effects   # it is another call, and is sent"
        ),
        EngineRemedy::FindMissingCall(order) => format!("Something that `sq` does not record has changed its course. Undo that, or let the run end so: sq work resume {order} --send-new-effects\nThen run the same command again, or leave it to a worker."),
        EngineRemedy::KeepEdit(order) => format!("It was left untouched. To have the run write it regardless, and keep a copy of it as it is: sq work resume {order} --accept-drift --reason 'why'\nThen run the same command again, or leave it to a worker."),
        EngineRemedy::WrapInPython(file) => format!("Run it from a Python file, where it is one call: import subprocess; subprocess.run([{}], check=True)", to_json(&Path::new(".").join(file))),
        EngineRemedy::StartOver => "Go on where it began. Or start over with --fresh, which repeats its effects.".into(),
    }
}
