//! What `describe` does with a query.

use bulkhead_sdk::model::{Template, Value};
use bulkhead_sdk::{prelude::*, sql::Dialect};
use serde::Deserialize;

use super::{Conversion, END, Query, START, placeholders, template};
use crate::axis::is_zoneless;
use crate::declarations::{Declared, Entry};
use crate::{Axis, DB, MAX_PATHS, Parameters, Unit, advice, store, zone::Zone};

const LOOKBACK: Period = Period::seconds(30 * 86_400);

/// `settings.queries.PATH`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    /// `@Name` stands for the path's `[Name]`, and `@start` and `@end` for the window.
    sql: String,
    /// Left out for a rowset.
    time_axis: Option<String>,
    time_unit: Option<Unit>,
    timezone: Option<Zone>,
    /// A statement with a row for each path of the template.
    list: Option<String>,
    /// How far before a window a query that takes `@start` is asked for the leading row.
    lookback: Option<Period>,
}

type Values = Vec<(String, String)>;

impl Definition {
    pub(crate) fn declare(&self, path: &str, dialect: Dialect, zone: Option<&Zone>) -> Result<Declared> {
        let (template, zone) = (template(path)?, self.timezone.as_ref().or(zone));
        let in_path: Vec<_> = template.iter().flat_map(Template::parameters).map(String::from).collect();
        let mut query = self.describe(&in_path, dialect)?;
        let takes_window = query.parameters.iter().any(|name| !in_path.contains(name));
        let axis = query.time_column().map(|column| Axis::new(dialect, column, self.time_unit, zone)).transpose()?;
        let has_local_times =
            zone.is_some_and(|zone| !zone.is_utc()) && query.columns.iter().any(|column| is_zoneless(dialect, column));
        if dialect != Dialect::Postgres || self.time_unit.is_some() || takes_window || has_local_times {
            let lookback = self.lookback.unwrap_or(LOOKBACK);
            query.conversion = Some(Conversion { dialect, axis: axis.clone(), zone: zone.cloned(), lookback });
        }
        let schema = query.schema();
        schema.validate().map_err(|problem| Error::configuration(format!("{problem} (its columns are {schema})")))?;
        // Only running it shows whether the role may read its tables.
        query.bind(&[], Window::ALL).rows(&format!("SELECT * FROM {} LIMIT 0", query.as_table()))?;

        let listed = self.list.as_ref().map(|list| list_values(list, &in_path, dialect)).transpose()?;
        let mut declared = Declared::default();
        if let Some(axis) = &axis {
            let any_values = in_path.iter().map(|name| (name.clone(), "1".into())).collect();
            let values = listed.as_ref().and_then(|listed| listed.first()).unwrap_or(&any_values);
            declared.warnings = warnings(&query, axis, values, takes_window)?;
        } else if zone.is_none() {
            let zoneless = query.columns.iter().find(|column| is_zoneless(dialect, column));
            declared.warnings.extend(zoneless.map(|column| advice::set_timezone(&column.field.name)));
        }
        match listed {
            None => declared.entries.push((path.into(), Entry::Query(query.into()))),
            Some(listed) => {
                store(path, &query)?;
                let entry =
                    |values: Values| (filled_in(path, &values), Entry::Listed { template: path.into(), values });
                declared.entries.extend(listed.into_iter().map(entry));
            }
        }
        Ok(declared)
    }

    fn describe(&self, in_path: &[String], dialect: Dialect) -> Result<Query> {
        let mut offered = in_path.to_vec();
        if self.time_axis.is_some() {
            offered.extend([START, END].map(String::from));
        } else if self.time_unit.is_some() {
            return Err(Error::configuration("it has a time_unit, but no time_axis; name its time column"));
        }
        let (sql, parameters) = placeholders::number(&self.sql, &offered, dialect)?;
        Ok(Query { columns: DB.describe(&sql)?, sql, parameters, time_axis: self.time_axis.clone(), conversion: None })
    }
}

/// Tries the query with one path's `values`.
fn warnings(query: &Query, axis: &Axis, values: &Values, takes_window: bool) -> Result<Vec<String>> {
    let Some(column) = query.time_column() else { return Ok(Vec::new()) };
    let (rows, parameters) = (format!("{} WHERE true", query.as_table()), query.bind(values, Window::ALL));
    let newest = format!("SELECT {0} FROM {rows} ORDER BY {0} DESC LIMIT 1", axis.name());
    // One that takes the window bounds its own reads, and may rightly sort them.
    let scans = !takes_window && unless_misfit(parameters.needs_sort(&newest))?;
    let mut warnings = Vec::from_iter(unless_misfit(axis.doubt(column, &rows, &parameters))?);
    if scans {
        warnings.push(advice::for_query(&placeholders::words(&query.sql, axis.dialect), axis));
    }
    Ok(warnings)
}

/// A value that was made up for a template need not fit its column.
fn unless_misfit<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(Error::NotServed) => Ok(T::default()),
        outcome => outcome,
    }
}

/// Runs a `list`. Its columns are matched with the template's parameters by name, or else in order.
fn list_values(list: &str, names: &[String], dialect: Dialect) -> Result<Vec<Values>> {
    let (sql, _) = placeholders::number(list, &[], dialect)?;
    let rows =
        Parameters::default().rows(&format!("SELECT DISTINCT * FROM (\n{sql}\n) AS list LIMIT {}", MAX_PATHS + 1))?;
    if rows.columns().len() != names.len() {
        let (given, wanted) = (rows.columns().len(), names.len());
        return Err(Error::configuration(format!(
            "its list has {given} columns, but its path has {wanted} parameters"
        )));
    }
    if rows.len() > MAX_PATHS {
        return Err(Error::configuration(format!(
            "its list has more than {MAX_PATHS} rows; narrow it, or leave it out"
        )));
    }
    let named = |name: &String| rows.columns().iter().find(|column| column.name.eq_ignore_ascii_case(name));
    let columns: Vec<_> =
        names.iter().map(named).collect::<Option<_>>().unwrap_or_else(|| rows.columns().iter().collect());
    let value = |name: &String, cell: Value<'_>| (cell != Value::Null).then(|| (name.clone(), cell.to_string()));
    let values = |row| names.iter().zip(&columns).map(|(name, column)| value(name, column.get(row))).collect();
    Ok((0..rows.len()).filter_map(values).collect())
}

/// `values` are in the order of the template's parameters.
fn filled_in(template: &str, values: &Values) -> String {
    let mut values = values.iter().map(|(_, value)| value.as_str());
    let segment = |segment| if str::starts_with(segment, '[') { values.next().unwrap_or(segment) } else { segment };
    template.split('/').map(segment).collect::<Vec<_>>().join("/")
}
