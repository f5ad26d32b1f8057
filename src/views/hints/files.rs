//! Files and settings.

use crate::domain::FileRemedy;

pub fn words(remedy: &FileRemedy) -> String {
    match remedy {
        FileRemedy::LengthenSecret => {
            "If it is no secret, grant it with --allow-env and read it from os.environ.".into()
        }
        FileRemedy::SetVariable(name) => format!("Set {name}, then run the same command."),
        FileRemedy::SaveAsUtf8 => "Save the file as UTF-8, then run the command again.".into(),
        FileRemedy::UseSmallerFile => "Use a smaller file.".into(),
        FileRemedy::ConvertImage => "Convert it to one of these.".into(),
        FileRemedy::CorrectFile => "Correct the file, then run the command again.".into(),
        FileRemedy::NameHarness => "Pass --harness a spec's path, or the name of one in .superqode/harnesses/.".into(),
        FileRemedy::CorrectSessionFile => {
            "Only version 3 session files can be read. Correct the line, or name another file.".into()
        }
        FileRemedy::CheckPath => "Check the path and its permissions, then run the command again.".into(),
    }
}
