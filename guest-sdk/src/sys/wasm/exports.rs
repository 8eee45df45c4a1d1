//! Turns the component's exports into calls on a [`Connector`].

use std::{any::Any, cell::RefCell, hint::black_box, marker::PhantomData};

use super::bindings::bulkhead::connector::{feeds, host, rows, types};
use super::bindings::exports::bulkhead::connector::{live, range};
use super::convert;
use crate::prelude::*;

/// What `export!` exports. It calls the connector through opaque pointers, so that the author's functions are not
/// inlined into these, and show in backtraces.
pub struct Exports<C>(PhantomData<C>);

thread_local! {
    /// The connector of the live phase. Statics cannot be generic, hence `Any`.
    static LIVE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Every instance begins here.
fn connector<C: Connector>() -> Result<C> {
    // Without a hook, a panic on this target is a trap with no message.
    std::panic::set_hook(Box::new(|panic| host::log(host::Level::Fatal, &panic.to_string())));
    if log::set_logger(&HostLog).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
    crate::connector::from_settings(&host::settings())
}

fn with_live<C: Connector>(callback: impl FnOnce(&mut C) -> Result<()>) -> Result<(), types::Error> {
    LIVE.with_borrow_mut(|live| match live.as_mut().and_then(|connector| connector.downcast_mut()) {
        Some(connector) => Ok(callback(connector)?),
        None => Err(types::Error::Plugin("a live callback came before `start`".into())),
    })
}

impl<C: Connector> range::Guest for Exports<C> {
    fn describe() -> Result<range::Catalog, types::Error> {
        let mut catalog = Catalog::default();
        let describe = black_box(C::describe as fn(&C, &mut Catalog) -> Result<()>);
        describe(&connector::<C>()?, &mut catalog)?;
        Ok(catalog.into())
    }

    fn columns(target: types::Target) -> Result<types::Schema, types::Error> {
        let columns = black_box(C::columns as fn(&C, &Target) -> Result<Schema>);
        Ok((&columns(&connector::<C>()?, &target.into())?).into())
    }

    fn get_range(request: range::Request) -> Result<range::Applied, types::Error> {
        let mut write = |chunk| rows::write(&convert::columns(chunk));
        let mut reply = Reply::new(&mut write);
        let get_range = black_box(C::get_range as fn(&C, &Request, &mut Reply) -> Result<()>);
        get_range(&connector::<C>()?, &Request::try_from(request)?, &mut reply)?;
        Ok(reply.applied.into())
    }
}

impl<C: Connector> live::Guest for Exports<C> {
    fn start() -> Result<(), types::Error> {
        LIVE.set(Some(Box::new(connector::<C>()?)));
        with_live(black_box(C::start as fn(&mut C) -> _))
    }

    fn subscribe(subscription: u64, target: types::Target) -> Result<(), types::Error> {
        let subscribe = black_box(C::subscribe as fn(&mut C, _, &Target) -> _);
        with_live(|connector| subscribe(connector, Subscription(subscription), &target.into()))
    }

    fn unsubscribe(subscription: u64) {
        _ = with_live(|connector: &mut C| {
            connector.unsubscribe(Subscription(subscription));
            Ok(())
        });
    }

    fn on_event(feed: u32, event: feeds::Event) -> Result<(), types::Error> {
        let on_event = black_box(C::on_event as fn(&mut C, _, _) -> _);
        with_live(|connector| on_event(connector, Feed(feed), event.into()))
    }
}

struct HostLog;

impl log::Log for HostLog {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let level = match record.level() {
            log::Level::Error => host::Level::Error,
            log::Level::Warn => host::Level::Warn,
            log::Level::Info => host::Level::Info,
            log::Level::Debug | log::Level::Trace => host::Level::Debug,
        };
        host::log(level, &record.args().to_string());
    }

    fn flush(&self) {}
}
