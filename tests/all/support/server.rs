//! A loopback server that can go down and come back on the same port.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::{Router, extract::Request, middleware::Next};
use tokio::net::TcpSocket;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub struct Server {
    /// Bound but never listening, so that the port stays this server's while it is down.
    reservation: TcpSocket,
    routes: Router,
    running: Option<(CancellationToken, AbortOnDropHandle<std::io::Result<()>>)>,
    seen: Arc<Mutex<Vec<String>>>,
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).and_then(|()| socket.bind(address)).unwrap();
    socket
}

impl Server {
    pub fn start(routes: Router) -> Self {
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let log = seen.clone();
        let routes = routes.layer(axum::middleware::from_fn(move |request: Request, next: Next| {
            log.lock().unwrap().push(format!("{} {}", request.method(), request.uri()));
            next.run(request)
        }));
        let mut server = Self { reservation: bind(([127, 0, 0, 1], 0).into()), routes, running: None, seen };
        server.come_up();
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.reservation.local_addr().unwrap())
    }

    /// Every request so far, as its method and target.
    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    pub fn come_up(&mut self) {
        let listener = bind(self.reservation.local_addr().unwrap()).listen(1024).unwrap();
        let stop = CancellationToken::new();
        let serving = axum::serve(listener, self.routes.clone()).with_graceful_shutdown(stop.clone().cancelled_owned());
        self.running = Some((stop, AbortOnDropHandle::new(tokio::spawn(serving.into_future()))));
    }

    pub async fn go_down(&mut self) {
        let (stop, serving) = self.running.take().unwrap();
        stop.cancel();
        serving.await.unwrap().unwrap();
    }
}

/// A loopback port for a real server that cannot pick its own.
pub fn free_port() -> u16 {
    bind(([127, 0, 0, 1], 0).into()).local_addr().unwrap().port()
}
