//! Resolves the client and the tools with which a turn starts.

use std::rc::Rc;

use super::callback::call_once;
use crate::{
    context::tools::toolset::Toolset,
    model::{AppTool, ErrorCode, LastTurn, Result, TurnConfig},
    ports::{Callback, CancellationToken, LocalBoxFuture},
    session::{branch::write::HistoryWrite, runtime::Runtime, state::session::Session},
};

pub fn check_client(runtime: &Runtime, config: &TurnConfig) -> Result<()> {
    if runtime.options.has_client || config.has_own_client {
        return Ok(());
    }
    Err(ErrorCode::NoClient.error("There is no model to answer: pass `client` to openSessions."))
}

/// Returns the tools that the app currently provides for the turn `turn_number`.
pub fn load_all_tools<'a>(
    session: &'a Session,
    turn_number: u32,
    stop: &'a CancellationToken,
) -> LocalBoxFuture<'a, Result<Rc<Toolset>>> {
    Box::pin(async move {
        let runtime = session.runtime();
        if !runtime.options.has_changing_tools {
            return Ok(runtime.tools.clone());
        }
        let result =
            call_once(session, &Callback::Tools { turn: turn_number }, runtime.options.timeout_ms, stop)
                .await;
        let tools = AppTool::parse_all(&result.map_err(|failure| failure.error)?)
            .and_then(|app_tools| runtime.create_toolset(app_tools));
        tools.map_err(|error| {
            error.with_context(ErrorCode::CallbackFailed, "The function `tools` returned an invalid tool")
        })
    })
}

/// Returns the tools that the turn offers. Fails if one of `required_names` does not exist.
pub async fn resolve_turn_tools(
    session: &Session,
    config: &TurnConfig,
    required_names: &[String],
    stop: &CancellationToken,
) -> Result<Rc<Toolset>> {
    if config.client_runs_tools {
        return Ok(Rc::default());
    }
    let all = load_all_tools(session, config.turn_number, stop).await?;
    all.check_names(required_names)?;
    let selected = config
        .options
        .tools
        .as_ref()
        .map(|names| all.filter_by_name(names, &|text| session.count_tokens(text)));
    Ok(selected.map_or(all, Rc::new))
}

/// Records that a turn is running, and holds the meter at its current count.
pub fn begin_turn(session: &Session, write: &mut HistoryWrite, config: &TurnConfig, tools: &Rc<Toolset>) {
    session.set_last_tools(tools.clone());
    write.turn_mut().begin(LastTurn {
        model: config.options.model.clone(),
        tool_tokens: (!Rc::ptr_eq(tools, &session.runtime().tools)).then_some(tools.tokens),
        had_own_client: config.has_own_client,
    });
    let calibration = session.meter(&write.chat).begin_turn();
    *write.calibration_mut() = calibration;
}
