//! Opens connections to a distant server before they are needed.
//!
//! HTTP/1.1 takes a connection for each request in flight. Opened on demand, each wider round of requests would first
//! wait for its own handshakes.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::Uri;
use tokio::task::JoinHandle;
use tower::{Service, ServiceExt};

use super::locked;

/// With a quicker handshake, spare connections would cost the server more time than they save.
const SLOW_HANDSHAKE: Duration = Duration::from_millis(20);
/// The server, or a load balancer, closes a connection that stays silent for long.
const LIFETIME: Duration = Duration::from_secs(5);

type Spare<C> = JoinHandle<Result<<C as Service<Uri>>::Response, <C as Service<Uri>>::Error>>;

pub(super) struct SpareConnections<C: Service<Uri>> {
    connector: C,
    /// How many connections the run expects to use.
    expected: Arc<AtomicUsize>,
    opened: AtomicUsize,
    spares: Mutex<Vec<(Instant, Spare<C>)>>,
}

impl<C> SpareConnections<C>
where
    C: Service<Uri, Response: Send + 'static, Error: Send + 'static, Future: Send> + Clone + Send + Sync + 'static,
{
    pub fn new(connector: C, expected: Arc<AtomicUsize>) -> Self {
        Self { connector, expected, opened: AtomicUsize::new(0), spares: Mutex::default() }
    }

    pub async fn connect(self: Arc<Self>, server: Uri) -> Result<C::Response, C::Error> {
        if let Some(spare) = self.take()
            && let Ok(connection) = spare.await
        {
            return connection;
        }
        self.opened.fetch_add(1, Ordering::Relaxed);
        let mut opening = pin!(self.connector.clone().oneshot(server.clone()));
        if let Ok(connection) = tokio::time::timeout(SLOW_HANDSHAKE, &mut opening).await {
            return connection;
        }
        self.open_the_rest(&server);
        opening.await
    }

    fn take(&self) -> Option<Spare<C>> {
        let mut spares = locked(&self.spares);
        spares.retain(|(opened, _)| opened.elapsed() < LIFETIME);
        spares.pop().map(|(_, spare)| spare)
    }

    fn open_the_rest(&self, server: &Uri) {
        let expected = self.expected.load(Ordering::Relaxed);
        let missing = self.opened.fetch_max(expected, Ordering::Relaxed)..expected;
        let open = |_| (Instant::now(), tokio::spawn(self.connector.clone().oneshot(server.clone())));
        locked(&self.spares).extend(missing.map(open));
    }
}
