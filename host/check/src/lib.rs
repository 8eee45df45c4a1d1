//! Tests a connector's own output against the contract.
