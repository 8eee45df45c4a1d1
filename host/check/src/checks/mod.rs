//! The checks, and which paths each is put to.

mod cost;
mod epoch;
mod known;
mod live;
mod outage;
mod pushdown;
mod repeat;
mod requests;
mod shape;
mod time;
mod zone;

use bulkhead_model::Catalog;
use bulkhead_sandbox::Generation;
pub(crate) use shape::undescribed;

use crate::survey::{Blank, Sample, Survey};
use crate::verdict::{Finding, Miss, Verdict};
use crate::{Options, bench::Bench};

/// One part of the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// `describe` gives a catalog that Atlas can use.
    Catalog,
    /// Rows have the declared names and kinds.
    Columns,
    /// A probe and a window without rows keep their columns.
    Headers,
    /// Times are counted in ticks.
    Times,
    /// Rows agree with what the source is known to hold.
    KnownValues,
    /// Rows ascend in time.
    Order,
    /// Nothing but the leading row lies outside the window.
    Window,
    /// The last row before the window comes with it.
    LeadingRow,
    /// Slices stitch to the whole window.
    Slices,
    /// Windows of one tick, inverted, or at the ends of time.
    Edges,
    /// The same request gives the same rows.
    Repeats,
    /// Calls that run at once do not disturb each other.
    Concurrency,
    /// Filters, sorts, skips and limits agree with local evaluation.
    Pushdown,
    /// Cost follows the window, not the history.
    Cost,
    /// A source that fails is reported as such.
    SourceFailure,
    /// Subscriptions start, deliver and end.
    Live,
}

impl Check {
    /// In the order that they run.
    pub const ALL: [Self; 16] = [
        Self::Catalog,
        Self::Columns,
        Self::Headers,
        Self::Times,
        Self::KnownValues,
        Self::Order,
        Self::Window,
        Self::LeadingRow,
        Self::Slices,
        Self::Edges,
        Self::Repeats,
        Self::Concurrency,
        Self::Pushdown,
        Self::Cost,
        Self::SourceFailure,
        Self::Live,
    ];

    /// As reports and `--only` write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Catalog => "catalog",
            Self::Columns => "columns",
            Self::Headers => "headers",
            Self::Times => "times",
            Self::KnownValues => "known-values",
            Self::Order => "order",
            Self::Window => "window",
            Self::LeadingRow => "leading-row",
            Self::Slices => "slices",
            Self::Edges => "edges",
            Self::Repeats => "repeats",
            Self::Concurrency => "concurrency",
            Self::Pushdown => "pushdown",
            Self::Cost => "cost",
            Self::SourceFailure => "source-failure",
            Self::Live => "live",
        }
    }
}

/// A described connector, ready to be checked.
pub(crate) struct Suite<'a> {
    pub(crate) bench: &'a Bench<'a>,
    pub(crate) catalog: &'a Catalog,
    pub(crate) generation: &'a Generation,
    pub(crate) survey: &'a Survey,
    pub(crate) options: &'a Options,
}

/// The paths that a check applies to.
#[derive(Clone, Copy)]
enum Scope {
    Any,
    Series,
}

impl Suite<'_> {
    pub(crate) async fn run(&self, check: Check) -> anyhow::Result<Vec<Finding>> {
        use Scope::{Any, Series};
        Ok(match check {
            Check::Catalog => vec![shape::catalog(self.catalog)],
            Check::Columns => {
                let mut findings = self.each(Any, async |sample| shape::columns(sample)).await;
                findings.extend(self.survey.blanks.iter().filter_map(shape::unreadable));
                findings
            }
            Check::Headers => self.each(Any, async |sample| shape::headers(self, sample).await).await,
            Check::Times => self.each(Series, async |sample| epoch::check(sample)).await,
            Check::KnownValues => known::check(self).await?,
            Check::Order => self.each(Series, time::order).await,
            Check::Window => self.each_window(time::window).await,
            Check::LeadingRow => self.each_window(time::leading_row).await,
            Check::Slices => self.each_window(time::slices).await,
            Check::Edges => self.each_window(async |sample| time::edges(self, sample).await).await,
            Check::Repeats => self.each(Any, repeat::repeats).await,
            Check::Concurrency => self.each(Any, repeat::concurrency).await,
            Check::Pushdown => self.each(Any, async |sample| pushdown::check(sample, self.options.seed).await).await,
            Check::Cost => self.each(Series, async |sample| cost::check(sample, &self.bench.meter).await).await,
            Check::SourceFailure => outage::check(self).await?,
            Check::Live => live::check(self).await,
        })
    }

    /// Runs a `check` of which rows a window gets on each series.
    async fn each_window(&self, check: impl AsyncFn(&Sample) -> Verdict) -> Vec<Finding> {
        self.each(Scope::Series, async |sample| zone::with_suspicion(sample, check(sample).await).await).await
    }

    /// Runs `check` on each path in `scope` that has rows, and says that the others have none.
    async fn each(&self, scope: Scope, check: impl AsyncFn(&Sample) -> Verdict) -> Vec<Finding> {
        let applies = |is_series: bool| is_series || matches!(scope, Scope::Any);
        let mut findings = Vec::new();
        for sample in self.survey.samples.iter().filter(|sample| applies(sample.probe.axis().is_some())) {
            findings.push(sample.finding(check(sample).await));
        }
        findings.extend(self.survey.blanks.iter().filter(|blank| applies(blank.is_series)).map(Blank::finding));
        if findings.is_empty() {
            findings.push(Finding::overall(Err(match self.catalog.bindings.is_empty() {
                true => Miss::NoData("the catalog is empty".into()),
                false => Miss::NotApplicable("a rowset has no time axis"),
            })));
        }
        findings
    }
}

impl Sample {
    fn finding(&self, verdict: Verdict) -> Finding {
        Finding { path: Some(self.probe.target.path.clone()), window: self.probe.axis().map(|_| self.window), verdict }
    }
}

impl Blank {
    fn finding(&self) -> Finding {
        Finding { path: Some(self.path.clone()), window: None, verdict: Err(Miss::NoData(self.reason.clone())) }
    }
}
