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
        expr: |
          isoup_stream_measure{measure="f1_micro", span="recent"}
          < ignoring (span) 0.9 * isoup_stream_measure{measure="f1_micro", span="total"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Recent micro-F1 of {{ $labels.stream }} is over a tenth below its total."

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
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has had examples but no labels for a day, so it is not learning."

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
