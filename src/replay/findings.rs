//! The detectors' findings for a recorded session, saying no more than a stored history can show.

use crate::detect::{self, Facts, count};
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
    for finding in &mut findings {
        match finding.code {
            Code::OversizedSystemContext => reword_head(finding, EstimatedTokens(head.0), budget),
            Code::CacheMiss => reword_miss(finding),
            // `spanknsave context` knows only sessions that went through the proxy.
            Code::RapidContextGrowth => {
                finding.recommendation = "Have a sub-agent do wide reading and return a summary.".into();
            }
            // A risk to the next request, which most stored sessions will never make.
            Code::ContextPressure => finding.minor = true,
            _ => {}
        }
    }
    findings
}

fn reword_head(finding: &mut Finding, head: EstimatedTokens, budget: Tokens) {
    finding.cause = format!(
        "The system text and tool definitions were {head} tokens in every request; their budgets add up to {budget}."
    );
    finding.recommendation = "Switch off the MCP servers that you do not need, and shorten AGENTS.md. With the proxy \
        running, `spanknsave context` names the parts."
        .into();
    let evidence = [("systemAndToolTokensEstimate", head.0), ("budget", budget.0)];
    finding.evidence = evidence.into_iter().map(|(key, tokens)| (key.into(), tokens.into())).collect();
    finding.estimated_savings_tokens = Some(head - EstimatedTokens(budget.0));
}

/// A history shows no change of system text or tools, and no edit but OpenCode's own.
fn reword_miss(finding: &mut Finding) {
    let (reason, recommendation) = match finding.subject.as_deref() {
        Some("tools changed") => (
            "when the agent was switched",
            "Agents differ in their tools and system text, so switch early in a session.",
        ),
        Some("history edited") => (
            "after OpenCode cleared old tool results",
            "Set compaction.prune to false in opencode.json. Enforce mode prunes when that is cheap.",
        ),
        Some("unexplained") => (
            "for a reason that the history does not show",
            "The system text or tools changed, or the provider or a gateway lost its cache. With the proxy running, \
             `spanknsave report` tells which.",
        ),
        _ => return,
    };
    let requests = finding.evidence.get("count").and_then(|count| count.as_u64()).unwrap_or_default();
    let missed = finding.estimated_savings_tokens.unwrap_or_default().assumed();
    let requests = count(requests as usize, "request");
    finding.cause = format!("{requests} missed the cache {reason}; {missed} tokens were paid for afresh.");
    (finding.recommendation, finding.proposed_patch.change) = (recommendation.into(), recommendation.into());
}
