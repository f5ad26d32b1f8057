//! Models and evaluations.

use crate::domain::ModelRemedy;

pub fn words(remedy: &ModelRemedy) -> String {
    match remedy {
        ModelRemedy::LeaveImagesOut => "Nothing was sent. Choose another model, or leave the images out.".into(),
        ModelRemedy::AskAgain => "None of its tool calls ran. If it was too long, raise max_tokens in model_policy.config. Going on asks again.".into(),
        ModelRemedy::NameModel => "Name one with --model PROVIDER/NAME or SUPERQODE_MODEL, or in sq.ask with model=.".into(),
        ModelRemedy::CheckModel => "Check the endpoint, the key and the model's name, then run the same command.".into(),
        ModelRemedy::RaiseEvaluationCap => "Every reply so far is kept. Run the same command with a higher --max-cost.".into(),
        ModelRemedy::ListEvaluations => "See which there are: sq eval list".into(),
        ModelRemedy::FixCheck => "The reply is kept. Fix the grader, then run the same command.".into(),
        ModelRemedy::AcceptEvaluationDrift => "Undo the change, or add --accept-drift to go on regardless, or --fresh to run every case again.".into(),
        ModelRemedy::RetryErrors => "To run the case again regardless, add --retry-errors.".into(),
        ModelRemedy::UseCompatibleProvider => "For another server, pass --provider openai-compatible and set OPENAI_COMPATIBLE_BASE_URL.".into(),
        ModelRemedy::SetProviderVariable => "Set it, then run the same command.".into(),
        ModelRemedy::RunEvaluation => "Run its evaluation again.".into(),
        ModelRemedy::KeepEvaluation => "Nothing was kept. With --recovery-store FILE, an evaluation continues where it stopped.".into(),
    }
}
