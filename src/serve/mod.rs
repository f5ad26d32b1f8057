//! `sq` as an MCP server on standard input and output.

mod code;
mod hints;
mod programs;

use std::sync::Arc;

use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, model::*, service::RequestContext};
use serde_json::{Value, json};

pub use self::{code::CodeTool, programs::ProgramTools};
use crate::{
    domain::{Code, Error, McpRemedy, Result, text},
    os::{self, signals, stop::Stop},
};

pub struct Server {
    pub code: CodeTool,
    pub programs: ProgramTools,
}

/// What a tool answers. A failure is information for the model, never a protocol error.
struct Answer {
    text: String,
    structured: Value,
    is_error: bool,
}

#[derive(Clone)]
struct Handler {
    server: Arc<Server>,
    tools: Arc<Vec<Tool>>,
    /// Ends every call when the client goes away.
    stop: Stop,
}

pub fn serve(server: Server) -> Result<()> {
    let declared = [server.code.declaration()].into_iter().chain(server.programs.declarations());
    let tools =
        declared.map(|tool| serde_json::from_value(tool).expect("our declarations are valid")).collect::<Vec<_>>();
    let handler = Handler { server: server.into(), tools: tools.into(), stop: Stop::default() };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().expect("the system can poll a pipe");
    let served = runtime.block_on(async {
        handler
            .clone()
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|cause| cause.to_string())?
            .waiting()
            .await
            .map_err(|cause| cause.to_string())
    });
    handler.stop.request(signals::interrupted());
    // A call in flight gets to commit its outcome and give up its lease.
    runtime.shutdown_timeout(std::time::Duration::from_secs(5));
    served.map(drop).map_err(|cause| {
        Error::new(Code::Io, format!("the MCP client went away: {cause}")).remedy(McpRemedy::StartFromClient)
    })
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sq", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let names: Vec<_> = self.tools.iter().map(|tool| tool.name.as_ref()).collect();
        if !names.contains(&request.name.as_ref()) {
            return Err(ErrorData::invalid_params(text::unknown("tool", &request.name, &names), None));
        }
        let server = self.server.clone();
        let stop = self.stop.child();
        let meta = text::to_value(&context.meta);
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let call_stop = stop.clone();
        let mut running = tokio::task::spawn_blocking(move || match request.name.as_ref() {
            "python_program" => server.programs.run_program(&arguments, &call_stop),
            "python_repl" => server.programs.run_snippet(&arguments, &format!("c{}", os::random_hex(4)), &call_stop),
            _ => server.code.call(&arguments, &meta, &call_stop),
        });
        let finished = tokio::select! {
            finished = &mut running => finished,
            () = context.ct.cancelled() => {
                stop.request(Error::new(Code::Cancelled, "the client cancelled the call"));
                running.await
            }
        };
        let Answer { text, structured, is_error } =
            finished.map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?;
        let mut result = if is_error {
            CallToolResult::error(vec![ContentBlock::text(text)])
        } else {
            CallToolResult::success(vec![ContentBlock::text(text)])
        };
        result.structured_content = Some(structured);
        Ok(result.into())
    }
}

fn object_schema(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
