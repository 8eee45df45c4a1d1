//! Configuration, routing, the range guard, live subscriptions and reloads.
