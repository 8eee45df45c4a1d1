//! One suite for both databases. Each case in it takes a [`Site`], and knows nothing of which it runs on.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "the cases are tests, though not marked as such")]

mod config;
mod conflicts;
mod faults;
mod lifecycle;
mod reads;
mod rollups;
mod rows;
mod site;

use site::Site;

macro_rules! on_both_databases {
    ($($module:ident::{$($case:ident),* $(,)?}),* $(,)?) => {
        mod on_sqlite {
            $($(#[tokio::test]
            async fn $case() {
                crate::$module::$case(&crate::Site::sqlite()).await;
            })*)*
        }
        mod on_postgres {
            $($(#[tokio::test]
            async fn $case() {
                if let Some(site) = crate::Site::postgres() {
                    crate::$module::$case(&site).await;
                }
            })*)*
        }
    };
}

on_both_databases!(
    conflicts::{
        keys_decide_in_order_and_null_is_worst,
        without_keys_the_last_write_wins,
        every_order_of_deliveries_leaves_the_same_values,
        an_anchor_never_moves_backwards,
        two_hosts_write_at_once,
    },
    reads::{
        every_kind_of_cell_comes_back,
        a_window_has_its_leading_row,
        an_answer_over_the_cap_is_refused,
        bad_rows_are_refused_or_counted,
        checkpoints_are_private_and_listed_by_prefix,
    },
    rollups::{
        every_function_of_windows,
        a_raw_sample_holds_until_the_next,
        calendar_days_have_23_to_25_hours,
        a_write_beyond_the_reach_leaves_buckets_stale,
        a_bucket_appears_once_it_has_ended,
        late_writes_give_what_one_write_gives,
        a_reader_never_sees_half_a_write,
        retention_spares_anchors_and_rollups,
    },
    lifecycle::{
        disabling_stops_every_handle_and_keeps_the_data,
        a_failed_archive_says_why_and_can_be_enabled,
        columns_and_rollups_can_be_added,
        an_incompatible_change_is_refused,
        format_1_still_opens,
    },
    faults::{
        kill_9_loses_nothing_acknowledged,
        a_full_disk_fails_writes_and_not_reads,
        a_failed_write_stores_nothing,
        a_dropped_write_is_whole_or_absent,
        reading_does_not_wait_for_a_writer,
    },
);
