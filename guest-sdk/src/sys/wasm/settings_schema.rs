//! Lets `bulkhead build` ask a connector for the schema of its settings, whether or not its type derives one.
//!
//! A call on `&Settings<C>` finds [`Derived`] if it applies, and only otherwise takes a further reference for [`Underived`].

use std::{marker::PhantomData, ptr};

/// Stands for the type `C`.
pub struct Settings<C>(pub PhantomData<C>);

/// For a type with a schema.
pub trait Derived {
    /// Where its JSON starts. It ends with a NUL.
    fn schema(&self) -> *const u8;
}

impl<C: schemars::JsonSchema> Derived for Settings<C> {
    fn schema(&self) -> *const u8 {
        format!("{}\0", crate::model::json_schema::<C>()).leak().as_ptr()
    }
}

/// For any other.
pub trait Underived {
    /// Null.
    fn schema(&self) -> *const u8 {
        ptr::null()
    }
}

impl<C> Underived for &Settings<C> {}
