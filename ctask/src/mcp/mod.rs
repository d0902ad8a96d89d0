//! Implements `ctask mcp`, which serves tasks and memory to agents over stdio. This is the only
//! module that uses the MCP SDK.

mod memory;
mod question;
mod reply;
mod schema;
mod search;
mod tasks;

use std::path::PathBuf;

use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schema::Tool;

use crate::config::{self, Dirs};
use crate::job::far::outpost;
use crate::memory::Owner;
use crate::session;
use crate::task::Project;

const INSTRUCTIONS: &str = "The project's lasting tasks, shared with other agents. Use them for work that should outlive \
    this conversation. A task reads `id:title[status]` (Open, Progress, Completed, Deferred, Archived), then <blockers \
    ~references !priority #tags ?revive-condition @plan-file >overview.";

/// The hidden command with which one tool is called.
pub const TOOL_COMMAND: &str = "__tool";

/// The MCP server. It keeps no state between calls, because a client may kill it at any time.
pub struct Server {
    pub dirs: Dirs,
    pub dir: PathBuf,
    pub session: Option<String>,
    /// The owner whose memory is served, if it is not the project's.
    pub memory: Option<Owner>,
}

impl Server {
    fn tools(&self) -> impl Iterator<Item = Tool> {
        let for_sessions = self.session.is_some().then_some(question::TOOL);
        tasks::tools()
            .into_iter()
            .chain(memory::tools())
            .chain([search::TOOL])
            .chain(for_sessions)
    }

    /// Serves requests on stdin and stdout until the client disconnects.
    pub fn serve_stdio(self) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()?;
        let served = runtime.block_on(async {
            match self.serve(rmcp::transport::stdio()).await {
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                started => Ok(started
                    .context("the MCP client did not start properly")?
                    .waiting()
                    .await
                    .map(drop)?),
            }
        });
        // A read of stdin may still be pending, so the runtime must not wait for it.
        runtime.shutdown_background();
        served
    }

    /// Within a job from another machine, the project is that machine's.
    pub fn call(
        &self,
        name: &str,
        arguments: serde_json::Map<String, serde_json::Value>,
    ) -> Result<String> {
        let tool = self.tools().find(|tool| tool.name == name);
        let tool = tool.with_context(|| format!("there is no tool {name}"))?;
        let Some(dir) = config::job_dir().filter(|_| name != question::TOOL.name) else {
            return tool.call(self, arguments);
        };
        let (code, reply, errors) = outpost::ask_home(
            &dir,
            vec![TOOL_COMMAND.into(), name.into()],
            serde_json::to_string(&arguments)?,
        )?;
        anyhow::ensure!(code == 0, "{reply}{errors}");
        Ok(reply)
    }

    fn project(&self) -> Project {
        session::project_at(&self.dirs, &self.dir, self.session.clone())
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ctask", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe =
            |tool: Tool| rmcp::model::Tool::new(tool.name, tool.description, tool.schema());
        Ok(ListToolsResult::with_all_items(
            self.tools().map(describe).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tools().find(|tool| tool.name == request.name);
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("there is no tool {}", request.name), None)
        })?;
        Ok(
            match self.call(tool.name, request.arguments.unwrap_or_default()) {
                Ok(text) => {
                    CallToolResult::success(vec![ContentBlock::text(reply::bounded(&text))])
                }
                Err(error) => CallToolResult::error(vec![ContentBlock::text(reply::bounded(
                    &format!("{error:#}"),
                ))]),
            }
            .into(),
        )
    }
}
