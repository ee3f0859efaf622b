//! The detectors' findings for a recorded session, less what rests on the filler that stood in for unstored text.

use crate::detect::{self, Facts};
use crate::model::{Code, EstimatedTokens, Finding, RequestRecord, Settings, Tokens};

/// `head` is the size of the system text and tool definitions together, which is all that is known of them.
pub fn findings(session: &str, records: &[RequestRecord], head: Tokens, settings: &Settings) -> Vec<Finding> {
    let budget = settings.thresholds.max_system_tokens + settings.thresholds.max_tool_schema_tokens;
    let mut findings = detect::findings(&Facts::of(session, records), settings);
    findings.retain(|finding| match finding.code {
        Code::ToolSchemaBloat | Code::UnusedTools => false,
        Code::OversizedSystemContext => head > budget,
        _ => true,
    });
    for finding in findings.iter_mut().filter(|finding| finding.code == Code::OversizedSystemContext) {
        let head = EstimatedTokens(head.0);
        finding.cause = format!(
            "The system text and tool definitions were {head} tokens in every request, over their budgets of {budget} together."
        );
        finding.recommendation =
            "Switch off the MCP servers that you do not need, and shorten AGENTS.md. OpenCode stores \
            neither; with the proxy running, `spanknsave context` names the parts."
                .into();
        finding.evidence = [("systemAndToolTokensEstimate".into(), head.0.into()), ("budget".into(), budget.0.into())]
            .into_iter()
            .collect();
        finding.estimated_savings_tokens = Some(head - EstimatedTokens(budget.0));
    }
    findings
}
