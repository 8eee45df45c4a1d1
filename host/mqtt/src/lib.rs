//! Subscribe-only MQTT, with credentials that the host holds.
