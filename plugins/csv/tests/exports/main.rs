//! The connector, run natively on small look-alikes of real exports.

#![cfg(test)]

mod changes;
mod folder;
mod layouts;
mod ranges;
mod refusals;
mod times;
mod values;
