# promtool test rules alerts.test.yml. Each case is a stream of its own, so that a false alarm shows too.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: faults that begin after two hours
    interval: 1m
    input_series:
      - {series: 'isoup_kafka_up{stream="healthy"}', values: 1x180}
      - {series: 'isoup_lag{stream="healthy", agent="learn"}', values: 40x170 50000x4 40x4}
      - {series: 'isoup_records_total{stream="healthy", kind="predicted"}', values: 0+1000x180}
      - {series: 'isoup_records_total{stream="healthy", kind="rejected"}', values: 0+1x180}
      - {series: 'isoup_records_total{stream="healthy", kind="untagged"}', values: 0+300x180}
      - {series: 'isoup_stale{stream="healthy"}', values: 0x172 1x1 0x5}

      - {series: 'isoup_lag{stream="idle", agent="learn"}', values: 0x180}
      - {series: 'isoup_records_total{stream="idle", kind="predicted"}', values: 7x180}
      - {series: 'isoup_report_timestamp_seconds{stream="idle", partition="0"}', values: 0x180}
      - {series: 'isoup_stale{stream="idle"}', values: 0x180}

      - {series: 'isoup_lag{stream="behind", agent="learn"}', values: 0x120 0+2000x59}
      - {series: 'isoup_lag{stream="behind", agent="labelsets"}', values: 0x120 0+100x59}

      - {series: 'isoup_lag{stream="stalled", agent="learn"}', values: 0x120 3x59}
      - {series: 'isoup_records_total{stream="stalled", kind="predicted"}', values: 0+1x120 120x59}

      - {series: 'isoup_records_total{stream="rejecting", kind="predicted"}', values: 0+100x120 12000x59}
      - {series: 'isoup_records_total{stream="rejecting", kind="rejected"}', values: 0x120 0+100x59}

      - {series: 'isoup_stale{stream="stale"}', values: 0x120 1x59}

      - {series: 'isoup_records_total{stream="untagged", kind="predicted"}', values: 0+100x180}
      - {series: 'isoup_records_total{stream="untagged", kind="untagged"}', values: 0+5x120 600+40x59}

      - {series: 'isoup_warning{stream="mostly_rejected", code="mostly_rejected"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="echoes", code="echoes"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="one_sided", code="one_sided"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="expiring", code="expiring"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="labels_jumped", code="labels_jumped"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="worse", code="worse"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="labels_stopped", code="labels_stopped"}', values: 0x120 1x59}
      - {series: 'isoup_warning{stream="healthy", code="echoes"}', values: 0x172 1x1 0x5}

      - {series: 'isoup_kafka_up{stream="cut-off"}', values: 1x120 0x59}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2h, exp_samples: []}
      - expr: count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 175m
        exp_samples:
          - {labels: '{alertname="IsoupLagHigh", stream="behind"}', value: 2}
          - {labels: '{alertname="IsoupStalled", stream="stalled"}', value: 1}
          - {labels: '{alertname="IsoupRejectsHigh", stream="rejecting"}', value: 1}
          - {labels: '{alertname="IsoupMostlyRejected", stream="mostly_rejected"}', value: 1}
          - {labels: '{alertname="IsoupEchoes", stream="echoes"}', value: 1}
          - {labels: '{alertname="IsoupOneSided", stream="one_sided"}', value: 1}
          - {labels: '{alertname="IsoupLabelsExpiring", stream="expiring"}', value: 1}
          - {labels: '{alertname="IsoupLabelsJumped", stream="labels_jumped"}', value: 1}
          - {labels: '{alertname="IsoupF1Falling", stream="worse"}', value: 1}
          - {labels: '{alertname="IsoupLabelsStopped", stream="labels_stopped"}', value: 1}
          - {labels: '{alertname="IsoupMetricsStale", stream="stale"}', value: 1}
          - {labels: '{alertname="IsoupUntaggedRising", stream="untagged"}', value: 1}
          - {labels: '{alertname="IsoupMonitorBlind", stream="cut-off"}', value: 1}

  - name: labels stop after two hours
    interval: 1m
    input_series:
      - {series: 'isoup_kafka_up{stream="healthy"}', values: 1x1620}
      - {series: 'isoup_records_total{stream="healthy", kind="predicted"}', values: 0+1x1620}
      - {series: 'isoup_records_total{stream="healthy", kind="labelled"}', values: 0+1x1620}
      - {series: 'isoup_records_total{stream="idle", kind="predicted"}', values: 9x1620}
      - {series: 'isoup_records_total{stream="idle", kind="labelled"}', values: 9x1620}
      - {series: 'isoup_records_total{stream="stopped", kind="predicted"}', values: 0+1x1620}
      - {series: 'isoup_records_total{stream="stopped", kind="labelled"}', values: 0+1x120 120x1499}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25h, exp_samples: []}
      - expr: count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples: [{labels: '{alertname="IsoupLabelsStopped", stream="stopped"}', value: 1}]

  - name: no monitor
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="IsoupMonitorBlind"}', value: 1}]
