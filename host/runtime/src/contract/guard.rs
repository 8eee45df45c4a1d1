use bulkhead_model::{Applied, Direction, Request, Schema, SortKey, Table, Ticks, Values, Window};
use bulkhead_sandbox::Fault;

/// Rows and claims that keep the contract.
#[derive(Clone, Debug, PartialEq)]
pub struct Guarded {
    /// The rows to send.
    pub rows: Table,
    /// The connector's claims, without any on what it was not offered.
    pub claims: Applied,
    /// What it took to get there.
    pub repairs: Repairs,
}

/// What the guard mended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repairs {
    /// Whether the rows had to be sorted.
    pub reordered: bool,
    /// Rows dropped because they lay outside the window or failed a filter that was claimed.
    pub surplus_rows: usize,
}

/// Holds a connector's answer to the contract, mending order and surplus rows where that is safe.
pub fn guard(request: &Request, schema: &Schema, rows: Table, claims: Applied) -> Result<Guarded, Fault> {
    let claims = check_claims(request, claims)?;
    let rows = check_cells(schema, rows)?;
    let times = schema.time_axis.as_deref().and_then(|axis| rows.times(axis));
    // Nearly every answer is a plain, sound series, which one scan confirms.
    let sound = |times: &[Ticks]| times.is_sorted() && request.window.select(times).len() == times.len();
    if claims == Applied::default() && times.is_none_or(sound) {
        return Ok(Guarded { rows, claims, repairs: Repairs::default() });
    }

    let mut kept = times.map_or_else(|| (0..rows.len()).collect(), |times| within(request.window, times));
    for filter in claims.filters.iter().filter_map(|&filter| request.filters.get(filter)) {
        let matches = rows.matcher(filter);
        kept.retain(|&row| matches(row));
    }
    let ascending =
        schema.time_axis.iter().map(|axis| SortKey { field: axis.as_str().into(), direction: Direction::Ascending });
    let reordered = sort(&rows, &mut kept, &if claims.sort { request.sort.clone() } else { ascending.collect() });
    let repairs = Repairs { reordered, surplus_rows: rows.len() - kept.len() };

    let over_limit = claims.limit && request.limit.is_some_and(|limit| rows.len() as u64 > limit);
    if (claims.skip || claims.limit) && (over_limit || repairs != Repairs::default()) {
        return Err(Fault::contract(
            "the plugin claimed the skip or limit, but its rows are too many, out of order or not all wanted, \
             so others may be missing; it should claim neither",
        ));
    }
    let rows = if repairs == Repairs::default() { rows } else { rows.take(&kept) };
    Ok(Guarded { rows, claims, repairs })
}

/// Puts the columns in the schema's order, and checks that Atlas can hold every cell.
pub fn check_cells(schema: &Schema, rows: Table) -> Result<Table, Fault> {
    let rows = rows.conform(schema).map_err(Fault::contract)?;
    for column in rows.columns() {
        let Values::DateTime(times) = &column.values else { continue };
        let name = &column.name;
        if schema.time_axis.as_ref() == Some(name) && !column.nulls.is_empty() {
            return Err(Fault::contract(format_args!(
                "the time axis {name:?} has a null; leave out rows that have no time"
            )));
        }
        if let Some((_, time)) = times.iter().enumerate().find(|&(row, time)| !time.is_valid() && !column.is_null(row))
        {
            return Err(Fault::contract(format_args!(
                "column {name:?} holds {time}, outside the years 1 to 9999; check its unit"
            )));
        }
    }
    Ok(rows)
}

fn check_claims(request: &Request, mut claims: Applied) -> Result<Applied, Fault> {
    claims.filters.sort_unstable();
    claims.filters.dedup();
    if let Some(filter) = claims.filters.last().filter(|&&filter| filter >= request.filters.len()) {
        let offered = request.filters.len();
        return Err(Fault::contract(format_args!(
            "the plugin claimed filter {filter}, but {offered} were offered, counted from 0"
        )));
    }
    claims.sort &= !request.sort.is_empty();
    claims.skip &= request.skip.is_some();
    claims.limit &= request.limit.is_some();
    let selected = claims.filters.len() == request.filters.len() && (claims.sort || request.sort.is_empty());
    let skipped = claims.skip || request.skip.unwrap_or(0) == 0;
    if ((claims.skip || claims.limit) && !selected) || (claims.limit && !skipped) {
        return Err(Fault::contract(
            "the plugin claimed the skip or limit without all that comes before it: every filter, the sort, \
             and for the limit the skip; it should claim those too, or neither",
        ));
    }
    Ok(claims)
}

/// The rows inside the window and the leading row, from times in any order.
fn within(window: Window, times: &[Ticks]) -> Vec<usize> {
    let earlier = times.iter().enumerate().filter(|&(_, &time)| time < window.start);
    let leading = earlier.max_by_key(|&(_, time)| time).map(|(row, _)| row).filter(|_| !times.contains(&window.start));
    let wanted = times.iter().enumerate().filter(|&(row, &time)| window.contains(time) || Some(row) == leading);
    wanted.map(|(row, _)| row).collect()
}

/// Sorts `kept` stably, and says whether it had to.
fn sort(rows: &Table, kept: &mut [usize], keys: &[SortKey]) -> bool {
    let order = rows.comparator(keys);
    let unordered = !kept.is_sorted_by(|&a, &b| order(a, b).is_le());
    if unordered {
        kept.sort_by(|&a, &b| order(a, b));
    }
    unordered
}
