//! The page's files, which are part of the binary.

use axum::extract::Path;
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::{Html, IntoResponse};

macro_rules! embed {
    ($($media_type:literal: $($name:literal),+;)+) => {
        &[$($(($name, $media_type, include_str!(concat!("assets/", $name))),)+)+]
    };
}

const FILES: &[(&str, &str, &str)] = embed! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "theme.css", "layout.css", "parts.css", "vendor/uPlot.min.css";
    "text/javascript; charset=utf-8":
        "api.js", "chart.js", "controls.js", "connector.js", "dom.js", "events.js", "format.js", "link.js", "live.js", "main.js",
        "overview.js", "paint.js", "path.js", "paths.js", "place.js", "rates.js", "rows.js", "trend.js", "vendor/uPlot.iife.min.js";
};

pub(super) async fn page() -> Html<&'static str> {
    Html(include_str!("assets/index.html"))
}

pub(super) async fn file(Path(wanted): Path<String>) -> Result<impl IntoResponse, StatusCode> {
    let &(_, media_type, content) = FILES.iter().find(|(name, ..)| *name == wanted).ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, media_type)], content))
}
