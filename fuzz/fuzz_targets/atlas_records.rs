//! No record makes a reader panic, and a request of which nothing was applied comes back whole as its residual.

#![no_main]

use std::sync::LazyLock;

use bulkhead_atlas::{Ack, Emit, HandshakeReply, Profile, Reconcile, Reply, Status, Unsubscribe};
use bulkhead_model::{Applied, Bounds, Table};

static PROFILE: LazyLock<Profile> = LazyLock::new(Profile::default);

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    // Compared as text, because a literal may be NaN.
    if let Ok(request) = PROFILE.decode_range_request(record) {
        let reply = PROFILE.encode_reply(&request, &Table::default(), &Applied::default(), usize::MAX).unwrap();
        let residual = PROFILE.decode::<Reply>(&reply).unwrap().residual;
        assert_eq!(format!("{residual:?}"), format!("{:?}", request.pushdown));
        for conjunct in request.pushdown.conjuncts() {
            Bounds::enclosing(conjunct, "Timestamp");
        }
    }
    if let Ok(request) = PROFILE.decode_subscribe(record) {
        let ack = PROFILE.encode_ack(&request, Status::Active, &Applied::default());
        let residual = PROFILE.decode::<Ack>(&ack).unwrap().residual;
        assert_eq!(format!("{residual:?}"), format!("{:?}", request.pushdown));
    }
    if let Ok(reply) = PROFILE.decode::<Reply>(record) {
        reply.rows.apply(&reply.residual);
    }
    _ = PROFILE.decode::<HandshakeReply>(record);
    _ = PROFILE.decode::<Unsubscribe>(record);
    _ = PROFILE.decode::<Reconcile>(record);
    _ = PROFILE.decode::<Emit>(record);
});
