//! How an idle worker hears of new work. It polls too, so a missed word only delays a task.

use std::{future::poll_fn, sync::mpsc, time::Duration};

use tokio_postgres::AsyncMessage;

use super::{Location, Store, postgres_endpoint::Endpoint};
use crate::{domain::Result, os};

/// Asking costs SQLite no more than a look at its shared memory.
const GLANCE: Duration = Duration::from_millis(4);

pub enum Watcher {
    File { store: Store, version: u64 },
    Server { endpoint: Box<Endpoint>, words: Option<mpsc::Receiver<()>> },
}

impl Watcher {
    pub fn open(location: &Location) -> Result<Self> {
        Ok(match location {
            Location::Postgres(url) => Self::Server { endpoint: Endpoint::parse(url)?.into(), words: None },
            _ => Self::File { store: Store::open(location)?, version: 0 },
        })
    }

    /// Whether a task may have become ready. It waits for `longest` at most.
    pub fn hears_of_work(&mut self, longest: Duration) -> bool {
        match self {
            Self::File { store, version } => {
                std::thread::sleep(GLANCE.min(longest));
                let now = store.version().unwrap_or(0);
                std::mem::replace(version, now) != now && store.has_ready_order().unwrap_or(false)
            }
            Self::Server { endpoint, words } => {
                match words.get_or_insert_with(|| listen(endpoint)).recv_timeout(longest) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        *words = None;
                        std::thread::sleep(longest);
                        false
                    }
                    heard => heard.is_ok(),
                }
            }
        }
    }
}

/// The sender goes when the connection does. A pooler that shares its sessions passes nothing on.
fn listen(endpoint: &Endpoint) -> mpsc::Receiver<()> {
    let (tell, words) = mpsc::sync_channel(1);
    let config = endpoint.config.clone();
    let tls = endpoint.tls.clone();
    os::runtime().spawn(async move {
        let (client, mut connection) = config.connect(tls).await.ok()?;
        let hear = async {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                if matches!(message, AsyncMessage::Notification(_))
                    && tell.try_send(()) == Err(mpsc::TrySendError::Disconnected(()))
                {
                    return;
                }
            }
        };
        // Through a pooler, the session would go on listening for its other clients.
        let subscribe = async {
            let name = client.query_typed("SELECT set_config('application_name', NULL, true)", &[]).await.ok()?;
            if config.get_application_name() == Some(name.first()?.get(0)) {
                client.batch_execute("LISTEN sq_work").await.ok()?;
                // Work may have come before that.
                let _ = tell.try_send(());
            }
            std::future::pending::<Option<()>>().await
        };
        tokio::select! { () = hear => None, failed = subscribe => failed }
    });
    words
}
