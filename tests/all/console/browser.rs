//! Headless Chromium, driven over its DevTools protocol.

use std::time::{Duration, Instant};

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::TcpStream, process::Command};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async, tungstenite::Message};

use crate::support::{PATIENCE, Running, real, soon};

/// No name resolves, so that whatever the switches leave running still reaches nothing but the test's own server.
const SWITCHES: &[&str] = &[
    "--headless",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-features=MediaRouter",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    // Chromium's own sandbox does not start as root, which is who runs tests in a container.
    "--no-sandbox",
    "--remote-debugging-port=0",
    "--window-size=1280,900",
];

/// One tab. Any uncaught exception or breach of the content policy in it fails the test.
pub struct Browser {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    session: Option<Value>,
    last_id: u64,
    process: Running,
    _profile: tempfile::TempDir,
}

impl Browser {
    /// Gives none if there is no Chromium to test with.
    pub async fn start() -> Option<Self> {
        let mut chromium = Command::new(real("BULKHEAD_TEST_CHROMIUM", "the console's page")?);
        let _profile = tempfile::tempdir().unwrap();
        chromium.args(SWITCHES).arg(format!("--user-data-dir={}", _profile.path().display())).arg("about:blank");
        let process = Running::of(chromium.env("TZ", "UTC").kill_on_drop(true));
        let announced = process.line("DevTools listening on").await;
        let (socket, _) = soon(connect_async(announced.rsplit(' ').next().unwrap())).await.unwrap();
        let mut browser = Self { socket, session: None, last_id: 0, process, _profile };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" })).await;
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true })).await;
        browser.session = Some(attached["sessionId"].clone());
        browser.call("Runtime.enable", json!({})).await;
        browser.call("Log.enable", json!({})).await;
        Some(browser)
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut call = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.socket.send(Message::text(call.to_string())).await.unwrap();
        loop {
            let message: Value =
                serde_json::from_slice(&soon(self.socket.next()).await.unwrap().unwrap().into_data()).unwrap();
            let is_complaint =
                message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["source"] == "security";
            assert!(!is_complaint && message["error"].is_null(), "{message:#}");
            if message["id"] == self.last_id {
                return message["result"].clone();
            }
        }
    }

    pub async fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url })).await;
    }

    pub async fn evaluate(&mut self, expression: &str) -> Value {
        let evaluated = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true })).await;
        assert!(evaluated["exceptionDetails"].is_null(), "{expression}: {evaluated:#}");
        evaluated["result"]["value"].clone()
    }

    /// Waits until an element that `selector` matches shows `text`, and gives all of its text.
    pub async fn shows(&mut self, selector: &str, text: &str) -> String {
        let texts = format!(
            "[...document.querySelectorAll({selector:?})].filter(e => e.checkVisibility()).map(e => e.innerText)"
        );
        let started = Instant::now();
        loop {
            let shown: Vec<String> = serde_json::from_value(self.evaluate(&texts).await).unwrap();
            if let Some(found) = shown.iter().find(|shown| shown.contains(text)) {
                return found.clone();
            }
            assert!(started.elapsed() < PATIENCE, "{selector} never showed {text:?}, only {shown:?}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Clicks the element that `selector` matches and that shows `text`, once there is one.
    pub async fn click(&mut self, selector: &str, text: &str) {
        self.shows(selector, text).await;
        self.evaluate(&format!(
            "[...document.querySelectorAll({selector:?})].find(e => e.innerText.includes({text:?})).click()"
        ))
        .await;
    }

    pub async fn type_into(&mut self, selector: &str, text: &str) {
        self.shows(selector, "").await;
        self.evaluate(&format!("document.querySelector({selector:?}).focus()")).await;
        self.call("Input.insertText", json!({ "text": text })).await;
    }

    /// Replaces the text of a box, and presses Enter.
    pub async fn enter(&mut self, selector: &str, text: &str) {
        self.shows(selector, "").await;
        self.evaluate(&format!("document.querySelector({selector:?}).select()")).await;
        self.type_into(selector, text).await;
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": "Enter", "text": "\r" })).await;
    }

    /// Waits until `condition` is true.
    pub async fn until(&mut self, condition: &str) {
        let started = Instant::now();
        while self.evaluate(condition).await != true {
            assert!(started.elapsed() < PATIENCE, "this never came true: {condition}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Moves the mouse to a place in an element, given as shares of its width and height.
    pub async fn point_at(&mut self, selector: &str, across: f64, down: f64) {
        let area =
            self.evaluate(&format!("document.querySelector({selector:?}).getBoundingClientRect().toJSON()")).await;
        let [left, top, width, height] = ["left", "top", "width", "height"].map(|side| area[side].as_f64().unwrap());
        self.call(
            "Input.dispatchMouseEvent",
            json!({ "type": "mouseMoved", "x": left + across * width, "y": top + down * height }),
        )
        .await;
    }

    /// Drags the mouse over the middle fifth of an element.
    pub async fn drag_across(&mut self, selector: &str) {
        let area =
            self.evaluate(&format!("document.querySelector({selector:?}).getBoundingClientRect().toJSON()")).await;
        let [left, top, width] = ["left", "top", "width"].map(|side| area[side].as_f64().unwrap());
        for (kind, share) in [("mouseMoved", 0.4), ("mousePressed", 0.4), ("mouseMoved", 0.6), ("mouseReleased", 0.6)] {
            let event =
                json!({ "type": kind, "x": left + share * width, "y": top + 50.0, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event).await;
        }
    }

    /// Lets Chromium end its own processes, which would otherwise write to the profile while it is being removed.
    pub async fn close(self) {
        self.process.signal("TERM");
        self.process.exit().await;
    }
}
