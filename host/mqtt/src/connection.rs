//! Packets over one socket.
//!
//! This uses rumqttc's packets without its event loop, which ends the connection on a packet over its size limit. The
//! broker would then send that packet first on every new connection, and no later message would ever arrive.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bytes::{Buf, BytesMut};
use rumqttc::{Error, Packet, Publish, QoS};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

pub(crate) const KEEP_ALIVE_SECONDS: u16 = 60;
/// Two of these may pass between packets sent, which is still within the keep-alive.
const PING_INTERVAL: Duration = Duration::from_secs(20);
/// The most that precedes a payload: the fixed header, the topic with its length, and the packet's id.
const MAX_HEADER_BYTES: usize = 5 + 2 + u16::MAX as usize + 2;
const READ_BYTES: usize = 16 << 10;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

pub(crate) struct Connection {
    socket: Box<dyn Socket>,
    received: BytesMut,
    max_payload: usize,
    last_sent: Instant,
}

pub(crate) enum Incoming {
    Message(Publish),
    /// A message over the limit, without its payload.
    TooLarge(Publish),
    Other(Packet),
}

impl Connection {
    pub(crate) fn new(socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, max_payload: usize) -> Self {
        Self { socket: Box::new(socket), received: BytesMut::new(), max_payload, last_sent: Instant::now() }
    }

    pub(crate) async fn send(&mut self, packet: Packet) -> anyhow::Result<()> {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, usize::MAX)?;
        let write = async {
            self.socket.write_all(&bytes).await?;
            self.socket.flush().await
        };
        timeout(PING_INTERVAL, write).await.context("the broker has stopped reading")??;
        self.last_sent = Instant::now();
        Ok(())
    }

    /// Pings the broker, if it has heard nothing for a while.
    pub(crate) async fn keep_alive(&mut self) -> anyhow::Result<()> {
        if self.last_sent.elapsed() < PING_INTERVAL { Ok(()) } else { self.send(Packet::PingReq).await }
    }

    pub(crate) async fn receive(&mut self) -> anyhow::Result<Incoming> {
        loop {
            match Packet::read(&mut self.received, self.max_payload.saturating_add(MAX_HEADER_BYTES)) {
                Ok(Packet::Publish(message)) if message.payload.len() > self.max_payload => {
                    return Ok(Incoming::TooLarge(message));
                }
                Ok(Packet::Publish(message)) => return Ok(Incoming::Message(message)),
                Ok(packet) => return Ok(Incoming::Other(packet)),
                Err(Error::InsufficientBytes(_)) => self.fill().await?,
                Err(Error::PayloadSizeLimitExceeded(length)) => return self.skip(length).await.map(Incoming::TooLarge),
                Err(error) => bail!("the server does not answer as an MQTT broker ({error}); check the port in `url`"),
            }
        }
    }

    /// Reads past a message that has `length` bytes after its fixed header, and keeps only what precedes the payload.
    async fn skip(&mut self, length: usize) -> anyhow::Result<Publish> {
        while self.received.len() < MAX_HEADER_BYTES {
            self.fill().await?;
        }
        let first = self.received.try_get_u8()?;
        ensure!(first >> 4 == rumqttc::PacketType::Publish as u8, "the broker sent a packet that is too large");
        while self.received.try_get_u8()? & 0x80 != 0 {}

        let before = self.received.len();
        let topic_length = self.received.try_get_u16()?.into();
        let topic = self.received.split_to(topic_length);
        let mut message = Publish::new(String::from_utf8_lossy(&topic), rumqttc::qos((first >> 1) & 0b11)?, []);
        if message.qos != QoS::AtMostOnce {
            message.pkid = self.received.try_get_u16()?;
        }
        let mut left = length - (before - self.received.len());
        while left > self.received.len() {
            left -= self.received.len();
            self.received.clear();
            self.fill().await?;
        }
        self.received.advance(left);
        Ok(message)
    }

    async fn fill(&mut self) -> anyhow::Result<()> {
        self.received.reserve(READ_BYTES);
        // The first silence makes a ping due, and the second shows that it went unanswered.
        for _ in 0..2 {
            self.keep_alive().await?;
            if let Ok(count) = timeout(PING_INTERVAL, self.socket.read_buf(&mut self.received)).await {
                ensure!(
                    count? > 0,
                    "the broker closed the connection; if that keeps happening, check whether its port wants \
                    mqtts://, and that no other host has the same `client_id`"
                );
                return Ok(());
            }
        }
        bail!("the broker has stopped answering")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_message_of_any_size_is_passed_over_in_bounded_memory() {
        let (ours, theirs) = tokio::io::duplex(4096);
        let sizes = [100, 101, MAX_HEADER_BYTES + 200, 3 << 20, 0];
        tokio::spawn(async move {
            let mut broker = Connection::new(theirs, 0);
            for (pkid, size) in (1..).zip(sizes) {
                let message = Publish { pkid, ..Publish::new("a/b", QoS::AtLeastOnce, vec![0xFF; size]) };
                broker.send(Packet::Publish(message)).await.unwrap();
            }
        });
        let mut connection = Connection::new(ours, 100);
        for (pkid, size) in (1..).zip(sizes) {
            let (message, passed) = match connection.receive().await.unwrap() {
                Incoming::Message(message) => (message, true),
                Incoming::TooLarge(message) => (message, false),
                Incoming::Other(packet) => panic!("{packet:?}"),
            };
            assert_eq!((message.topic.as_str(), message.pkid, passed), ("a/b", pkid, size <= 100));
            assert!(connection.received.capacity() < 4 * MAX_HEADER_BYTES);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_broker_is_pinged_and_then_given_up() {
        let (ours, theirs) = tokio::io::duplex(4096);
        let error = Connection::new(ours, 0).receive().await.err().unwrap();
        assert_eq!(error.to_string(), "the broker has stopped answering");
        assert!(matches!(Connection::new(theirs, 0).receive().await, Ok(Incoming::Other(Packet::PingReq))));
    }
}
