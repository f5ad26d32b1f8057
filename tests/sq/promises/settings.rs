use crate::support::{transcript::compare, *};

#[test]
fn servers_and_policy() {
    compare("settings", |t| {
        t.run("mcp tools");
        t.project.write_ledger(json!({}), false);
        t.run("mcp tools --harness ledger");
        t.project.write_ledger(json!({ "command": "not-installed" }), false);
        t.run("mcp tools --harness ledger");
        let remote = json!({ "mcpServers": { "far": { "url": "https://far.invalid/mcp" } } });
        t.project.write(".superqode/mcp.json", remote.to_string());
        for line in ["status", "logout far", "adopt far", "login nope", "login ledger --harness ledger"] {
            t.run(&format!("mcp {line}"));
        }
        t.project.write(
            ".superqode/policy.yaml",
            "rules: [{id: no, tools: read, arguments: {path: '*.env'}, action: deny}]",
        );
        for line in ["read --arg path=a.env", "bash", "far/tool", "raed"] {
            t.run(&format!("policy explain {line}"));
        }
        t.project.write(".superqode/policy.yaml", "rules: [{tols: read}]");
        t.run("policy explain read");
    });
}
