groups:
  - name: isoup
    rules:
      - record: stream_kind:isoup_records:sum
        expr: sum by (stream, kind) (isoup_records_total)
      - record: stream_kind:isoup_records:increase1h
        expr: sum by (stream, kind) (increase(isoup_records_total[1h]))

      - alert: IsoupLagHigh
        # After learn, an offset is a whole batch.
        expr: isoup_lag{agent=~"learn|route.*"} > 10000 or isoup_lag{agent!~"learn|route.*"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.agent }} agent of {{ $labels.stream }} is behind. Add workers."

      - alert: IsoupStalled
        expr: |
          isoup_lag{agent=~"learn|route.*"} > 0
          and on (stream) sum by (stream) (changes(isoup_records_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Input waits for the {{ $labels.agent }} agent of {{ $labels.stream }}, and none is processed."

      - alert: IsoupRejectsHigh
        expr: |
          stream_kind:isoup_records:increase1h{kind="rejected"}
          > on (stream) (5 + 0.01 * stream_kind:isoup_records:increase1h{kind="predicted"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Records are being rejected. The reasons are in the headers of {{ $labels.stream }}.rejected."

      - alert: IsoupF1Falling
        expr: isoup_warning{code="worse"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Recent micro-F1 of {{ $labels.stream }} is over a tenth below its total, beyond chance."

      - alert: IsoupMetricsStale
        expr: isoup_stale == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Reports of {{ $labels.stream }} have stopped: workers are missing, or stuck."

      - alert: IsoupMonitorBlind
        expr: isoup_kafka_up == 0 or absent(isoup_kafka_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The monitor is down or cannot reach Kafka, so the other alerts cannot fire."

      - alert: IsoupLabelsStopped
        expr: |
          stream_kind:isoup_records:sum{kind="labelled"} > 0
          and stream_kind:isoup_records:sum == stream_kind:isoup_records:sum offset 1d
          and on (stream) delta(stream_kind:isoup_records:sum{kind="predicted"}[1d]) > 0
          or on (stream) isoup_warning{code="labels_stopped"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has had examples but no labels for long, so it is not learning."

      - alert: IsoupUntaggedRising
        expr: |
          stream_kind:isoup_records:increase1h{kind="untagged"}
          / on (stream) (stream_kind:isoup_records:increase1h{kind="predicted"} >= 50)
          > 0.1 + stream_kind:isoup_records:sum{kind="untagged"} offset 1h
          / on (stream) stream_kind:isoup_records:sum{kind="predicted"} offset 1h
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The share of records that {{ $labels.stream }} leaves untagged has risen by over ten points."

      - alert: IsoupMostlyRejected
        expr: isoup_warning{code="mostly_rejected"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Most input of {{ $labels.stream }} is rejected. `isoup monitor` gives the reason."

      - alert: IsoupEchoes
        expr: isoup_warning{code="echoes"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The answers of {{ $labels.stream }} come back as labels. Stop writing them back."

      - alert: IsoupOneSided
        expr: isoup_warning{code="one_sided"} == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Most labels of {{ $labels.stream }} only add or remove, so its quality is not measured."

      - alert: IsoupLabelsExpiring
        expr: isoup_warning{code="expiring"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Labels of {{ $labels.stream }} come after their examples are dropped. Raise --hold-days or --hold-mb."

      - alert: IsoupLabelsJumped
        expr: isoup_warning{code="labels_jumped"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The labels a row of {{ $labels.stream }} have jumped. `isoup amend` undoes a bulk edit."
