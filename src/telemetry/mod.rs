//! Runs as OpenTelemetry traces. Each is made from the journal once the run is over, and so spans its crashes.

mod spans;

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::Scope,
    time::Duration,
};

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans, Span},
};
use percent_encoding::percent_decode_str;
use prost::Message;
use reqwest::{Client, header::CONTENT_TYPE};

use crate::{
    domain::{Code, Error, OrderId, Result, order::Order},
    os::{self, http, secrets},
    store::{Location, Store},
};

const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(15);
/// Runs that ended longer ago are passed over, as when a store with a long history first meets a collector.
const STALE: f64 = 86_400.0;

struct Exporter {
    url: String,
    headers: Vec<(String, String)>,
    resource: Resource,
    client: Client,
}

/// The variable for traces, or else the one for all signals.
fn setting(name: &str) -> Option<String> {
    os::env(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| os::env(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let pair =
        |(name, value): (&str, &str)| (name.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().into());
    list.unwrap_or_default().split(',').filter_map(|entry| entry.split_once('=')).map(pair).collect()
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Io,
        format!("cannot export a trace: {cause}. The endpoint must take OTLP over HTTP, usually on port 4318"),
    )
}

impl Exporter {
    fn from_environment() -> Result<Option<Self>> {
        let is = |name, value: &str| os::env(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        let general = || Some(format!("{}/v1/traces", os::env("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
        let Some(url) = os::env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(general) else { return Ok(None) };
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        let headers = pairs(setting("HEADERS"));
        headers.iter().for_each(|(_, value)| secrets::register(value));
        let mut facts = std::collections::BTreeMap::from([("service.name".to_owned(), "sq".to_owned())]);
        facts.extend(pairs(os::env("OTEL_RESOURCE_ATTRIBUTES")));
        facts.extend(os::env("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name)));
        let attributes = facts.iter().map(|(name, value)| spans::text(name, value)).collect();
        let client = http::client(PATIENCE).map_err(|cause| failure(http::describe(&cause)))?;
        Ok(Some(Self { url, headers, resource: Resource { attributes, ..Resource::default() }, client }))
    }

    /// A kill in between has it sent again, under the same ids.
    fn export(&self, store: &Store, order: &Order) -> Result<()> {
        if store.now()? - order.updated_at < STALE {
            spans::of_order(store, order, &mut |spans| self.send(spans))?;
        }
        store.mark_exported(&order.id)
    }

    fn send(&self, spans: Vec<Span>) -> Result<()> {
        let scope_spans = vec![ScopeSpans { spans, ..ScopeSpans::default() }];
        let resource_spans =
            vec![ResourceSpans { resource: Some(self.resource.clone()), scope_spans, ..ResourceSpans::default() }];
        let request = self.client.post(&self.url).timeout(PATIENCE).header(CONTENT_TYPE, "application/x-protobuf");
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(ExportTraceServiceRequest { resource_spans }.encode_to_vec());
        let reply =
            os::runtime().block_on(async { request.send().await }).map_err(|cause| failure(http::describe(&cause)))?;
        match reply.status().as_u16() {
            200..300 => Ok(()),
            // The fault is in these spans, which would hold up all others for ever.
            400 | 413 => {
                tracing::warn!("the collector has refused part of a trace, with {}", reply.status());
                Ok(())
            }
            _ => Err(failure(format!("the collector answered {}", reply.status()))),
        }
    }

    fn export_due(&self, store: &Store, only: Option<&OrderId>) -> Result<()> {
        while let due = store.unexported(only)?
            && !due.is_empty()
        {
            due.iter().try_for_each(|order| self.export(store, order))?;
        }
        Ok(())
    }
}

/// For a command that has run the order. If this fails, a worker can make up for it.
pub fn export_if_over(store: &Store, order_id: &OrderId) {
    let exported = Exporter::from_environment()
        .and_then(|found| found.map_or(Ok(()), |exporter| exporter.export_due(store, Some(order_id))));
    if let Err(error) = exported {
        tracing::warn!("{error}");
    }
}

/// Exports the runs that end, until the result is dropped and once more after that.
pub fn export_beside<'a>(scope: &'a Scope<'a, '_>, location: &'a Location) -> Sender<()> {
    let (exporting, owner) = mpsc::channel();
    scope.spawn(move || keep_exporting(&owner, location).inspect_err(|error| tracing::warn!("{error}")));
    exporting
}

fn keep_exporting(owner: &Receiver<()>, location: &Location) -> Result<()> {
    let Some(exporter) = Exporter::from_environment()? else { return Ok(()) };
    let store = Store::open(location)?;
    let mut pause = POLL;
    loop {
        let has_ended = owner.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
        let exported = exporter.export_due(&store, None).inspect_err(|error| tracing::warn!("{error}"));
        pause = if exported.is_ok() { POLL } else { PAUSE_AFTER_FAILURE };
        if has_ended {
            return Ok(());
        }
    }
}
