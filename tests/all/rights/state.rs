use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_guest_sees_its_settings_and_nothing_of_the_hosts_environment() {
    let scene = Scene::new().await;
    assert!(std::env::vars_os().next().is_some());
    for phase in PHASES {
        scene.allows(phase, "environment", "[]").await;
        scene.allows(phase, "arguments", "[]").await;
        assert!(scene.attempt(phase, "settings").await.contains(r#""describe":"settings""#));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_live_instance_remembers() {
    let scene = Scene::new().await;
    for (phase, second) in [(Describe, "1"), (GetRange, "1"), (Live, "2")] {
        scene.allows(phase, "count once", "1").await;
        scene.allows(phase, "count again", second).await;
    }
    scene.allows(GetRange, "count", "1").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn only_describe_writes_the_index() {
    let scene = Scene::new().await;
    scene.allows(Describe, "index-put kept", "done").await;
    for phase in [GetRange, Live] {
        scene.denies(phase, "index-put added", "index").await;
        scene.denies(phase, "index-remove kept", "index").await;
        scene.allows(phase, "index-get added", "None").await;
        scene.allows(phase, "index-get kept", r#"Some("mine")"#).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_index_is_private_even_among_copies_of_one_plugin() {
    let scene = Scene::new().await;
    scene.allows(Describe, "index-remove theirs", "done").await;
    for phase in PHASES {
        for key in ["theirs", "other/theirs", "../other/theirs"] {
            scene.allows(phase, &format!("index-get {key}"), "None").await;
        }
    }
    let own = scene.rig.read("other/range/index-get theirs", &between(Ticks::UNIX_EPOCH, Ticks::UNIX_EPOCH)).await;
    assert_eq!(own.column("Value").unwrap().get(0).to_string(), r#"ok: Some("mine")"#);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_live_phase_writes_an_archive_and_only_a_granted_one() {
    let scene = Scene::new().await;
    for phase in [Describe, GetRange] {
        scene.denies(phase, "archive-write store", "archive.store").await;
        scene.denies(phase, "archive-checkpoint store", "archive.store").await;
        scene.allows(phase, "archive-read store", "0").await;
    }
    for phase in PHASES {
        scene.denies(phase, "archive-read withheld", "archive").await;
        scene.denies(phase, "archive-write withheld", "archive").await;
    }
    scene.allows(Live, "archive-write store", "done").await;
    scene.allows(GetRange, "archive-read store", "1").await;

    let status = scene.plant.bulkhead(&["archive", "status", "--format", "json"]).await;
    let archives = &serde_json::from_str::<serde_json::Value>(status.exited(0)).unwrap()["archives"];
    assert_eq!((&archives[0]["rows"], &archives[1]["rows"]), (&1.into(), &0.into()), "{archives}");
    assert_eq!(Vec::from_iter(archives[0]["writers"].as_object().unwrap().keys()), ["guest"]);
}
