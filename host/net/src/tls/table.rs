//! Adds the TLS keys to a table of the configuration.
//!
//! `#[serde(flatten)]` would do it too, but its errors lose their line, and the list of keys that suggests a fix.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::TlsConfig;

/// Implements `Deserialize` for a table that has the TLS keys beside its own.
///
/// ```
/// #[derive(serde::Deserialize)]
/// #[serde(remote = "Self")]
/// struct Grant {
///     url: String,
///     #[serde(skip)]
///     tls: bulkhead_net::TlsConfig,
/// }
///
/// bulkhead_net::deserialize_with_tls!(Grant);
/// ```
#[macro_export]
macro_rules! deserialize_with_tls {
    ($table:ty) => {
        impl<'de> serde::Deserialize<'de> for $table {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> ::std::result::Result<Self, D::Error> {
                let mut tls = $crate::TlsConfig::default();
                // This is the function that `remote = "Self"` derives.
                let table = Self::deserialize($crate::tls::WithoutTlsKeys::new(deserializer, &mut tls))?;
                Ok(Self { tls, ..table })
            }
        }
    };
}

/// Moves the TLS keys into `tls` as they go by. It wraps the deserializer, then its visitor, and then the map.
pub struct WithoutTlsKeys<'a, T> {
    inner: T,
    own_keys: &'static [&'static str],
    tls: &'a mut TlsConfig,
}

impl<'a, T> WithoutTlsKeys<'a, T> {
    pub fn new(inner: T, tls: &'a mut TlsConfig) -> Self {
        Self { inner, own_keys: &[], tls }
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for WithoutTlsKeys<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        own_keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_struct(name, own_keys, WithoutTlsKeys { inner: visitor, own_keys, tls: self.tls })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for WithoutTlsKeys<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(WithoutTlsKeys { inner: map, own_keys: self.own_keys, tls: self.tls })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for WithoutTlsKeys<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.inner.next_key_seed(KnownKey { own_keys: self.own_keys })? {
            if !self.tls.take_value(&key, &mut self.inner)? {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}

/// Refuses an unknown key while the parser still knows where it stands, in serde's own words.
struct KnownKey {
    own_keys: &'static [&'static str],
}

impl<'de> DeserializeSeed<'de> for KnownKey {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        let key = String::deserialize(deserializer)?;
        let known = [self.own_keys, &TlsConfig::KEYS].concat();
        if known.contains(&key.as_str()) {
            return Ok(key);
        }
        Err(D::Error::custom(format_args!("unknown field `{key}`, expected one of `{}`", known.join("`, `"))))
    }
}
