# Alerts for a scrape job called "bulkhead". Give each pair of hosts that shares a lease a job of its own.
# The age of an hour and the size of 50 GB are starting points. Set them for your sources and disks.
groups:
  - name: bulkhead
    rules:
      - alert: BulkheadDown
        expr: up{job="bulkhead"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The host does not answer." }
      - alert: BulkheadAtlasDisconnected
        expr: bulkhead_atlas_connected == 0 unless on (job, instance) bulkhead_standby == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The host has no connection to Atlas, so its charts are empty." }
      - alert: BulkheadNoActiveHost
        expr: min by (job) (bulkhead_standby) == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Every host that answers stands by, so nothing is served or stored." }
      - alert: BulkheadConnectorDown
        expr: bulkhead_connector_state{state=~"failed|paused"} == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.connector }} is {{ $labels.state }}, so its charts are empty." }
      - alert: BulkheadConnectorDegraded
        expr: bulkhead_connector_state{state=~"degraded|held|loading"} == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.connector }} is {{ $labels.state }}. Its page in the console says why." }
      - alert: BulkheadSourceDown
        expr: bulkhead_source_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.connector }} cannot reach {{ $labels.need }}." }
      - alert: BulkheadDataStale
        expr: bulkhead_newest_value_age_seconds > 3600
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.connector }} has had no new value for over an hour." }
      - alert: BulkheadCallsFailing
        expr: sum by (job, instance, connector) (rate(bulkhead_failures_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Calls on {{ $labels.connector }} keep failing, so its charts have holes." }
      - alert: BulkheadValuesDropped
        expr: increase(bulkhead_dropped_values_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.connector }} drops values that it cannot use." }
      - alert: BulkheadFeedBehind
        expr: bulkhead_feed_lag_seconds > 60
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.connector }} is over a minute behind {{ $labels.need }}." }
      - alert: BulkheadDenials
        expr: increase(bulkhead_denials_total[15m]) > 0 or (bulkhead_denials_total unless bulkhead_denials_total offset 15m)
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.connector }} has tried something that it may not do." }
      - alert: BulkheadConfigNotInForce
        expr: bulkhead_config_in_force == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The configuration file has a mistake, or awaits a restart." }
      - alert: BulkheadArchiveDown
        expr: bulkhead_archive_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The archive {{ $labels.archive }} takes no reads or writes." }
      - alert: BulkheadArchiveLarge
        expr: bulkhead_archive_size_bytes > 50e9
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The archive {{ $labels.archive }} takes over 50 GB." }
