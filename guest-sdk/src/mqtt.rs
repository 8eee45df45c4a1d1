//! Subscribe-only MQTT.
