//! Crates as `cargo add` gives them, the user's flags, and a debug build.

use bulkhead_toolchain::Toolchain;

use super::{Project, assert_fails, finish};

const SOURCE: &str = r#"use bulkhead_sdk::prelude::*;

#[derive(serde::Deserialize)]
struct Dice {}

impl Connector for Dice {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.template("[Case]", Layout::<Sample<i64>>::SERIES)?;
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let value = value_of(&request.target.path);
        reply.rows(Layout::SERIES).push((request.window.start, value, GOOD));
        Ok(())
    }
}

fn value_of(case: &str) -> i64 {
    match case {
        "date" => "1970-01-01T01:00:42+01:00".parse::<chrono::DateTime<chrono::Utc>>().unwrap().timestamp(),
        "random" => i64::from(rand::random::<u64>() != rand::random::<u64>()),
        "flag" => i64::from(cfg!(authors_own)),
        "browser" => chrono::Utc::now().timestamp(),
        "clock" => std::time::SystemTime::now().elapsed().map_or(0, |_| 1),
        _ => panic!("no such case"),
    }
}

bulkhead_sdk::export!(Dice);
"#;

#[tokio::test]
async fn chrono_and_rand_work_and_what_cannot_says_what_to_use() {
    let project = Project::new("dice", "rust").await;
    project.write("src/lib.rs", SOURCE);
    project.edit("bulkhead.toml", "settings =", "# settings =");
    let added =
        finish(project.inside(Toolchain::find().unwrap().cargo()).args(["add", "chrono@0.4", "rand@0.10"])).await;
    added.exited(0);
    finish(project.command(&["build", "--debug"]).env("RUSTFLAGS", "--cfg authors_own")).await.exited(0);

    let query = async |case: &str| project.bulkhead(&["query", &format!("dice/{case}"), "--format", "csv"]).await;
    for (case, value) in [("date", 42), ("random", 1), ("flag", 1)] {
        assert!(query(case).await.exited(0).ends_with(&format!(",{value},192\n")), "{case}");
    }
    assert_fails(&query("browser").await, 1, "called a browser's API through chrono or uuid; use bulkhead_sdk::now");
    assert_fails(&query("clock").await, 1, "called SystemTime::now or Instant::now from the crate dice_connector");
    let panicked = query("other").await;
    assert_fails(&panicked, 1, "in dice_connector::value_of, at src/lib.rs:26\n");
    assert_fails(&panicked, 1, "::get_range, at src/lib.rs:13\n");
}
