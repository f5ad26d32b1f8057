//! Connections, and the limits on what they send. Handlers block, so each runs on a thread of a small pool.

use std::{
    net::{IpAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use axum::{
    Extension, Router,
    body::{self, Body, Bytes, HttpBody},
    extract::{RawPathParams, Request, rejection::RawPathParamsRejection},
    response::Response,
    routing::{MethodFilter, on},
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    runtime::{Builder, Runtime},
    sync::Semaphore,
    time,
};

use super::{Server, gate, route::Route, routes, visit::Incoming};
use crate::domain::{Code, Error, Result};

const LARGEST_BODY: usize = 2 << 20;
const LARGEST_HEAD: usize = 64 << 10;
const MOST_CONNECTIONS: usize = 512;
const MOST_HANDLERS: usize = 16;
/// For a request's head, and again for its body.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Serving(Option<Runtime>);

impl Drop for Serving {
    fn drop(&mut self) {
        // A request that is cut off has either committed or done nothing.
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub fn start(server: Server, listener: TcpListener) -> Result<Serving> {
    let failed = |cause| Error::new(Code::Io, format!("cannot serve: {cause}"));
    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).max_blocking_threads(MOST_HANDLERS).enable_all().build().map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) }).map_err(failed)?;
    // It lives as long as the process, since a connection to Postgres must not end on one of these threads.
    runtime.spawn(accept(listener, router(Box::leak(Box::new(server)))));
    Ok(Serving(Some(runtime)))
}

async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // As when the process has no descriptor left.
            time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone().layer(Extension(peer.ip())));
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_header_size(LARGEST_HEAD);
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

type Parameters = std::result::Result<RawPathParams, RawPathParamsRejection>;

fn router(server: &'static Server) -> Router {
    let handler = |route: &'static Route| {
        move |Extension(peer): Extension<IpAddr>, parameters: Parameters, request: Request| {
            answer(server, route, peer, parameters, request)
        }
    };
    let add = |router: Router, route: &'static Route| {
        let method = MethodFilter::try_from(route.method.clone()).expect("our methods are the usual ones");
        router.route(&route.path, on(method, handler(route)))
    };
    routes::ALL.iter().fold(Router::new(), add).fallback(handler(&routes::NOWHERE))
}

async fn answer(
    server: &'static Server,
    route: &'static Route,
    peer: IpAddr,
    parameters: Parameters,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let subject = parameters.ok().and_then(|all| Some(all.iter().next()?.1.to_owned())).unwrap_or_default();
    let body = match read(body).await {
        Ok(body) => body,
        Err(error) => return gate::refusal(server, &head, &error),
    };
    let incoming = Incoming { head, peer, subject, body };
    let answered = tokio::task::spawn_blocking(move || gate::answer(server, route, &incoming)).await;
    answered.unwrap_or_else(|_| axum::response::IntoResponse::into_response(http::StatusCode::INTERNAL_SERVER_ERROR))
}

async fn read(body: Body) -> Result<Bytes> {
    let refusal = || {
        Error::new(Code::LimitReached, format!("a request's body must be at most 2 MiB, and come within {PATIENCE:?}"))
            .hint("Send less: a program can fetch the rest.")
    };
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(refusal());
    }
    let bytes = time::timeout(PATIENCE, body::to_bytes(body, LARGEST_BODY)).await;
    bytes.ok().and_then(std::result::Result::ok).ok_or_else(refusal)
}
