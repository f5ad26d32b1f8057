//! Results as JUnit XML: a suite for each variant, and a record for each case.

use std::{path::Path, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{VariantResult, defaults::Command, verdict::Grade};
use crate::domain::{Error, Result, text};

pub fn write(path: &Path, variants: &[VariantResult], command: Command) -> Result<()> {
    let mut report = Report::new(command.name());
    // XML cannot hold control characters, or the last two of the basic plane.
    let as_text = |text: &str| text::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    for variant in variants {
        let has_namesake =
            variants.iter().any(|other| other.harness == variant.harness && other.model != variant.model);
        let name = command.variant_name(&variant.harness, &variant.model, has_namesake);
        let mut suite = TestSuite::new(as_text(&name));
        for case in &variant.cases {
            let mut status = match case.verdict.status {
                Grade::Passed => TestCaseStatus::success(),
                Grade::Failed | Grade::Abstained => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Grade::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
                Grade::Ungraded | Grade::Skipped => TestCaseStatus::skipped(),
            };
            status.set_message(as_text(&case.verdict.reason)).set_type(case.verdict.status.name());
            // GitLab shows only the element's text.
            status.set_description(as_text(&case.verdict.reason));
            let repeat = if case.repeat > 1 { format!(" #{}", case.repeat) } else { String::new() };
            let mut record = TestCase::new(as_text(&case.id) + &repeat, status);
            record.set_classname(as_text(&name)).set_time(Duration::from_secs_f64(case.seconds));
            suite.add_test_case(record);
        }
        report.add_test_suite(suite);
    }
    let xml = report.to_string().map_err(|cause| Error::io("write", path, cause))?;
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, xml))
        .map_err(|cause| Error::io("write", path, cause))
}
