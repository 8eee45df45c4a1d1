use std::{io, time::Duration};

use bulkhead_model::Pushdown;
use bulkhead_runtime::live::{Ended, Update};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{ConfigArg, Verdict, inspect_path, refuse, schema_of};
use crate::{filter, output::rows};

const RESUBSCRIBE_AFTER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The binding path, such as sim/ramp/pump1
    path: String,
    #[command(flatten)]
    config: ConfigArg,
    /// A condition as in SQL: "Value > 5 AND Quality = 192"
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    condition: Option<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    limit: Option<u32>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: rows::Format,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let host = inspect_path(&args.config, &args.path).await?;
    let predicate = match schema_of(&host, &args.path).await {
        Ok(schema) => args.condition.map(|text| filter::condition(&text, &schema, &Default::default())).transpose()?,
        Err(reason) => return refuse(reason),
    };
    let (outbox, mut rows_left, mut with_header) = (host.outbox(), args.limit.map_or(i64::MAX, Into::into), true);
    // The host logs why a subscription faults. Subscribing again is what Atlas does.
    loop {
        match host.follow(&args.path).await {
            Err(Ended::NotServed) => return refuse(format_args!("the source has nothing at {:?}", args.path)),
            Err(Ended::Faulted(_)) => {}
            Ok(feed) => {
                let subscriber = outbox.subscriber(String::new(), predicate.clone(), CancellationToken::new());
                let _forwarding = AbortOnDropHandle::new(tokio::spawn(feed.forward(subscriber)));
                'subscribed: while rows_left > 0 {
                    for item in outbox.take().await {
                        let Update::Rows(rows) = item.update else { break 'subscribed };
                        let rows = rows.apply(&Pushdown { limit: Some(rows_left), ..Pushdown::default() });
                        rows::write_more(io::stdout().lock(), args.format, &rows, std::mem::take(&mut with_header))?;
                        rows_left -= rows.len() as i64;
                    }
                }
            }
        }
        if rows_left == 0 {
            return Ok(Verdict::Yes);
        }
        tokio::time::sleep(RESUBSCRIBE_AFTER).await;
    }
}
