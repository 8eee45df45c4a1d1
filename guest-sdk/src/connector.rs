use serde::de::DeserializeOwned;

use crate::prelude::*;

/// A source of data for Atlas. The type is read from the connector's `settings`; without any, write `struct Name {}`.
///
/// Each call that takes `&self` gets a fresh instance, so nothing carries over between them but the
/// [index](crate::index). The calls that take `&mut self` share one instance, and run only if a binding is `pushed`.
#[expect(unused_variables, reason = "the names document the defaults' parameters")]
pub trait Connector: DeserializeOwned + 'static {
    /// Declares what is served. Runs at load, when a granted file changes, and after [`Catalog::refresh`].
    fn describe(&self, catalog: &mut Catalog) -> Result<()>;

    /// Writes, oldest first, the rows inside `request.window` and the last row before it.
    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()>;

    /// The columns of one path whose binding has `columns_vary`.
    fn columns(&self, target: &Target) -> Result<Schema> {
        Err(Error::plugin("a binding has `columns_vary`, but `Connector::columns` is not implemented"))
    }

    /// Runs once, before any other live callback. A connector that records from load onward opens its feeds here.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Atlas wants the values of a path. If this emits nothing, the host reads the current value with `get_range`.
    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        Err(Error::plugin("a binding is `pushed`, but `Connector::subscribe` is not implemented"))
    }

    /// Nobody wants these values any more.
    fn unsubscribe(&mut self, subscription: Subscription) {}

    /// Something happened on a feed.
    fn on_event(&mut self, feed: Feed, event: Event) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn from_settings<C: Connector>(json: &str) -> Result<C> {
    // Going through a value keeps positions in the JSON, which the operator never wrote, out of the message.
    let settings: serde_json::Value = serde_json::from_str(json).map_err(Error::configuration)?;
    serde_path_to_error::deserialize(settings).map_err(|error| match error.path().iter().next() {
        Some(_) => Error::configuration(format!("settings.{error}")),
        None => Error::configuration(format!("settings: {}", error.inner())),
    })
}

/// Makes a [`Connector`] the component's export, and embeds the `manifest.toml` beside the crate's `Cargo.toml`.
///
/// If the type derives `schemars::JsonSchema`, `bulkhead build` also embeds the schema of its settings.
#[macro_export]
macro_rules! export {
    ($connector:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "exports and link sections are unsafe attributes")]
        const _: () = {
            const TEXT: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/manifest.toml"));
            #[used]
            #[unsafe(link_section = "bulkhead-manifest")]
            static MANIFEST: [u8; TEXT.len()] = *include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/manifest.toml"));

            #[unsafe(export_name = "bulkhead-settings-schema")]
            extern "C" fn __bulkhead_settings_schema() -> *const u8 {
                #[allow(unused_imports, reason = "only one of the traits applies")]
                use $crate::sys::settings_schema::{Derived as _, Underived as _};
                (&$crate::sys::settings_schema::Settings::<$connector>(::core::marker::PhantomData)).schema()
            }

            type Exported = $crate::sys::Exports<$connector>;
    $crate::sys::bindings::export_world!(Exported with_types_in $crate::sys::bindings);
        };

        // Natively there is nothing to export, but the connector counts as used.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn(&str) -> $crate::testing::Harness<$connector> = $crate::testing::Harness::new;
    };
}
