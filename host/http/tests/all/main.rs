//! The client against loopback servers.
#![cfg(test)]

mod credentials;
mod events;
mod replies;
mod support;
