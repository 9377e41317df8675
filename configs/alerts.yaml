# Prometheus rules for any number of jobs. They go by the job's name, which etastream_info has, and assume
# nothing of the labels that scraping adds. So they hold for one scrape job over all annotated pods too.
groups:
  - name: etastream
    rules:
      # Each worker reports the whole job's totals, so these take the highest.
      - record: name:etastream_rows:rate10m
        expr: max by (name) (rate(etastream_rows_total[10m]) * on (job, instance) group_left (name) etastream_info)
      - record: name_kind:etastream_trouble:max
        expr: max by (name, kind) (etastream_trouble * on (job, instance) group_left (name) etastream_info)

      - alert: EtastreamGone
        expr: max by (name) (max_over_time(etastream_info[1d])) unless max by (name) (etastream_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker of {{ $labels.name }} answers.
      - alert: EtastreamUnhealthy
        expr: min by (name) (etastream_healthy * on (job, instance) group_left (name) etastream_info) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is not learning as it should: /healthz has the cause."
      - alert: EtastreamInputLost
        expr: max by (name) (increase(etastream_lost_offsets_total[1h]) * on (job, instance) group_left (name) etastream_info) > 0
        labels: {severity: critical}
        annotations:
          summary: Input of {{ $labels.name }} was deleted before it was read.

      - alert: EtastreamLabelsSilent
        expr: max by (name) (name_kind:etastream_trouble:max{kind=~"labels_silent|labels_missing"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The labels of {{ $labels.name }} have stopped coming.
      - alert: EtastreamLabelsUnmatched
        expr: max by (name) (name_kind:etastream_trouble:max{kind=~"labels_unmatched|labels_late|labels_rejected"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The labels of {{ $labels.name }} cannot be read, find no event, or come after the wait.
      - alert: EtastreamWrongTimes
        expr: max by (name) (name_kind:etastream_trouble:max{kind=~"events_mistimed|labels_mistimed"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some producer of {{ $labels.name }} has a wrong clock.
      - alert: EtastreamColumnChanged
        expr: max by (name) (name_kind:etastream_trouble:max{kind=~"column_missing|column_retyped|column_unknown"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A column that {{ $labels.name }} reads is missing, or has another type.
      - alert: EtastreamBehind
        expr: max by (name) (name_kind:etastream_trouble:max{kind="behind"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is behind its input."
      - alert: EtastreamNoBetterThanConstant
        expr: max by (name) (name_kind:etastream_trouble:max{kind="no_better_than_constant"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The model of {{ $labels.name }} does no better than a constant.
      - alert: EtastreamHeldByGate
        expr: max by (name) (name_kind:etastream_trouble:max{kind="held_by_gate"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The newer models of {{ $labels.name }} are worse than the live one.
      - alert: EtastreamHoldForgotten
        expr: max by (name) (name_kind:etastream_trouble:max{kind=~"held_by_rollback|held_by_retrain"}) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has been held for a day: 'pipeline resume' publishes again."
      - alert: EtastreamModelStale
        expr: >
          min by (name) (etastream_model_age_seconds * on (job, instance) group_left (name) etastream_info) > 1800
          and on (name) name:etastream_rows:rate10m > 0
          unless on (name) name_kind:etastream_trouble:max{kind=~"held_by_.*"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} takes rows, and has had no new model for half an hour."
      - alert: EtastreamRowsRejected
        expr: >
          max by (name) (
            sum by (job, instance) (rate(etastream_rejected_rows_total{reason!="no_label"}[10m]))
            * on (job, instance) group_left (name) etastream_info
          ) > 0.01 * name:etastream_rows:rate10m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} rejects more than a row in a hundred."
      - alert: EtastreamMessagesRejected
        expr: max by (name) (increase(etastream_rejected_messages_total[10m]) * on (job, instance) group_left (name) etastream_info) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has put messages on its rejects topic."
      - alert: EtastreamDefaultsWithheld
        expr: max by (name) (increase(etastream_withheld_events_total[1h]) * on (job, instance) group_left (name) etastream_info) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} drops events, since their labels may have been lost."
