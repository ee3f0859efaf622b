//! Our output cap ended a response before the model was done.

use super::prelude::*;
use crate::model::{Note, Stop};

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let records = inquiry.facts.records.iter();
    let cut: Vec<_> = records
        .filter(|record| record.stop == Some(Stop::OutputLimit) && record.notes.contains(&Note::OutputCapped))
        .collect();
    let Some(reached) = cut.iter().map(|record| record.usage.unwrap_or_default().output).max() else { return vec![] };
    let cap = inquiry.settings.caps.max_output_tokens;
    let raised = if reached.0 > 0 { reached } else { cap.unwrap_or_default() }.scaled(2.0);
    let seen = Observation {
        code: Code::AnswerCutByCap,
        subject: None,
        severity: Severity::Warning,
        confidence: Level::High,
        cause: format!("maxOutputTokens cut off {}.", count(cut.len(), "response")),
        evidence: json!({ "responses": cut.len(), "outputTokens": reached }),
        tokens: None,
        cost: None,
    };
    let advice = Advice {
        recommendation: "Raise or remove maxOutputTokens: an answer that is cut off has to be asked for again.".into(),
        kind: PatchKind::Configuration,
        target: "spank-n-save.json#maxOutputTokens",
        summary: "Raise the output cap".into(),
        change: format!(r#"{{"maxOutputTokens": {}}}"#, raised.0),
        risk: Level::Low,
    };
    vec![seen.advise(advice).fixed_by(cap.filter(|cap| *cap < raised).map(|_| SettingChange::MaxOutputTokens(raised)))]
}
