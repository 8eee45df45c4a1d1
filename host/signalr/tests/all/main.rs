//! The driver and the client: against this crate's server role, and against ASP.NET Core's server.
#![cfg(test)]

mod aspnet;
mod connecting;
mod driver;
mod support;
mod traffic;
