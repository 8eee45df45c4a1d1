# promtool test rules bulkhead.test.yml
rule_files: [bulkhead.rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="bulkhead",instance="a"}', values: 1x9 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadDown, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, job: bulkhead }
            exp_annotations: { summary: "The host does not answer." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_atlas_connected{instance="a"}', values: 1x9 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadAtlasDisconnected, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadAtlasDisconnected
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The host has no connection to Atlas, so its charts are empty." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_standby{instance="a"}', values: 0x9 1x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadNoActiveHost, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadNoActiveHost
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Every host that answers stands by, so nothing is served or stored." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_connector_state{instance="a",connector="mill",state="failed"}', values: 0x9 1x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadConnectorDown, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadConnectorDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, connector: mill, state: failed }
            exp_annotations: { summary: "mill is failed, so its charts are empty." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_connector_state{instance="a",connector="mill",state="held"}', values: 0x9 1x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadConnectorDegraded, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadConnectorDegraded
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, connector: mill, state: held }
            exp_annotations: { summary: "mill is held. Its page in the console says why." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_source_up{instance="a",connector="mill",need="sql.db"}', values: 1x9 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadSourceDown, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadSourceDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, connector: mill, need: sql.db }
            exp_annotations: { summary: "mill cannot reach sql.db." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_newest_value_age_seconds{instance="a",connector="mill"}', values: 3000+60x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadDataStale, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadDataStale
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, connector: mill }
            exp_annotations: { summary: "mill has had no new value for over an hour." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_failures_total{instance="a",connector="mill",cause="source"}', values: 0x9 1+1x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadCallsFailing, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadCallsFailing
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, connector: mill }
            exp_annotations: { summary: "Calls on mill keep failing, so its charts have holes." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_dropped_values_total{instance="a",connector="mill"}', values: 0x19 3x10 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadValuesDropped, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadValuesDropped
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, connector: mill }
            exp_annotations: { summary: "mill drops values that it cannot use." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_feed_lag_seconds{instance="a",connector="mill",need="mqtt.broker"}', values: 1x9 90x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadFeedBehind, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadFeedBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, connector: mill, need: mqtt.broker }
            exp_annotations: { summary: "mill is over a minute behind mqtt.broker." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_denials_total{instance="a",connector="mill"}', values: _x20 1x10 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadDenials, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadDenials
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, connector: mill }
            exp_annotations: { summary: "mill has tried something that it may not do." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_config_in_force{instance="a"}', values: 1x9 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadConfigNotInForce, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadConfigNotInForce
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The configuration file has a mistake, or awaits a restart." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_archive_up{instance="a",archive="values"}', values: 1x9 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadArchiveDown, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadArchiveDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, archive: values }
            exp_annotations: { summary: "The archive values takes no reads or writes." }
  - interval: 1m
    input_series:
      - { series: 'bulkhead_archive_size_bytes{instance="a",archive="values"}', values: 1000x9 60000000000x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BulkheadArchiveLarge, exp_alerts: [] }
      - eval_time: 28m
        alertname: BulkheadArchiveLarge
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, archive: values }
            exp_annotations: { summary: "The archive values takes over 50 GB." }
  # A standby beside an active host is no cause for alarm.
  - interval: 1m
    input_series:
      - { series: 'bulkhead_standby{instance="a"}', values: 0x30 }
      - { series: 'bulkhead_standby{instance="b"}', values: 1x30 }
      - { series: 'bulkhead_atlas_connected{instance="b"}', values: 0x30 }
    alert_rule_test:
      - { eval_time: 28m, alertname: BulkheadAtlasDisconnected, exp_alerts: [] }
      - { eval_time: 28m, alertname: BulkheadNoActiveHost, exp_alerts: [] }
