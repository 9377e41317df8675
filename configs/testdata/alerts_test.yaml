# promtool test rules configs/testdata/alerts_test.yaml
# The series have the labels of configs/kubernetes.yaml's annotations: two workers of one job, and one of another.
rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a job is gone only once all its workers are
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x10 stale
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x30 stale
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x60
    alert_rule_test:
      - eval_time: 30m
        alertname: EtastreamGone
      - eval_time: 40m
        alertname: EtastreamGone
        exp_alerts:
          - exp_labels: {name: fraud, severity: critical}
            exp_annotations: {summary: "No worker of fraud answers."}

  - name: one unhealthy worker
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x20
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x20
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x20
      - series: etastream_healthy{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 1x5 0x5 1x9
      - series: etastream_healthy{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2"}
        values: 1x20
      - series: etastream_healthy{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: EtastreamUnhealthy
      - eval_time: 9m
        alertname: EtastreamUnhealthy
        exp_alerts:
          - exp_labels: {name: fraud, severity: critical}
            exp_annotations: {summary: "fraud is not learning as it should: /healthz has the cause."}
      - eval_time: 13m
        alertname: EtastreamUnhealthy

  - name: troubles that last, and end
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x60
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x60
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="labels_silent"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="labels_silent"}
        values: 0x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="labels_late"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="labels_late"}
        values: 0x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="events_mistimed"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="events_mistimed"}
        values: 0x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="column_missing"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="column_missing"}
        values: 0x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="behind"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="behind"}
        values: 0x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="no_better_than_constant"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="no_better_than_constant"}
        values: 0x60
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="held_by_gate"}
        values: 0x4 1x40 0x15
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", kind="held_by_gate"}
        values: 0x60
    alert_rule_test:
      - eval_time: 19m
        alertname: EtastreamLabelsSilent
      - eval_time: 21m
        alertname: EtastreamLabelsSilent
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "The labels of fraud have stopped coming."}
      - eval_time: 50m
        alertname: EtastreamLabelsSilent
      - eval_time: 19m
        alertname: EtastreamLabelsUnmatched
      - eval_time: 21m
        alertname: EtastreamLabelsUnmatched
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "The labels of fraud cannot be read, find no event, or come after the wait."}
      - eval_time: 50m
        alertname: EtastreamLabelsUnmatched
      - eval_time: 19m
        alertname: EtastreamWrongTimes
      - eval_time: 21m
        alertname: EtastreamWrongTimes
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "Some producer of fraud has a wrong clock."}
      - eval_time: 50m
        alertname: EtastreamWrongTimes
      - eval_time: 19m
        alertname: EtastreamColumnChanged
      - eval_time: 21m
        alertname: EtastreamColumnChanged
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "A column that fraud reads is missing, or has another type."}
      - eval_time: 50m
        alertname: EtastreamColumnChanged
      - eval_time: 34m
        alertname: EtastreamBehind
      - eval_time: 36m
        alertname: EtastreamBehind
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "fraud is behind its input."}
      - eval_time: 50m
        alertname: EtastreamBehind
      - eval_time: 34m
        alertname: EtastreamNoBetterThanConstant
      - eval_time: 36m
        alertname: EtastreamNoBetterThanConstant
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "The model of fraud does no better than a constant."}
      - eval_time: 50m
        alertname: EtastreamNoBetterThanConstant
      - eval_time: 14m
        alertname: EtastreamHeldByGate
      - eval_time: 16m
        alertname: EtastreamHeldByGate
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "The newer models of fraud are worse than the live one."}
      - eval_time: 50m
        alertname: EtastreamHeldByGate

  - name: a forgotten rollback, whose model is rightly old
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x1500
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x1500
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x1500
      - series: etastream_trouble{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", kind="held_by_rollback"}
        values: 1x1500
      - series: etastream_model_age_seconds{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 0+60x1500
      - series: etastream_rows_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 0+600x1500
    alert_rule_test:
      - eval_time: 23h
        alertname: EtastreamHoldForgotten
      - eval_time: 24h30m
        alertname: EtastreamHoldForgotten
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "fraud has been held for a day: 'pipeline resume' publishes again."}
      - eval_time: 23h
        alertname: EtastreamModelStale

  - name: an old model beside new rows, and beside none
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x60
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x60
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x60
      - series: etastream_model_age_seconds{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 0+60x60
      - series: etastream_rows_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 0+600x60
      - series: etastream_model_age_seconds{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 0+60x60
      - series: etastream_rows_total{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 5x60
    alert_rule_test:
      - eval_time: 40m
        alertname: EtastreamModelStale
      - eval_time: 50m
        alertname: EtastreamModelStale
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "fraud takes rows, and has had no new model for half an hour."}

  - name: rejected rows, which both workers report
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x40
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x40
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x40
      - series: etastream_rows_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 0+1000x40
      - series: etastream_rows_total{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2"}
        values: 0+1000x40
      - series: etastream_rows_total{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 0+1000x40
      - series: etastream_rejected_rows_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", reason="wrong_type"}
        values: 0+6x20 140+20x19
      - series: etastream_rejected_rows_total{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", reason="wrong_type"}
        values: 0+6x20 140+20x19
      - series: etastream_rejected_rows_total{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", reason="no_label"}
        values: 0+900x40
    alert_rule_test:
      - eval_time: 20m
        alertname: EtastreamRowsRejected
      - eval_time: 40m
        alertname: EtastreamRowsRejected
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "fraud rejects more than a row in a hundred."}

  - name: counters that rise, and old totals that do not
    interval: 1m
    input_series:
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1", name="fraud"}
        values: 1x20
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.2:9464", pod="fraud-2", name="fraud"}
        values: 1x20
      - series: etastream_info{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1", name="demand"}
        values: 1x20
      - series: etastream_lost_offsets_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 7x10 9x9
      - series: etastream_lost_offsets_total{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 7x20
      - series: etastream_rejected_messages_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 7x10 9x9
      - series: etastream_rejected_messages_total{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 7x20
      - series: etastream_withheld_events_total{job="kubernetes-pods", instance="10.0.0.1:9464", pod="fraud-1"}
        values: 7x10 9x9
      - series: etastream_withheld_events_total{job="kubernetes-pods", instance="10.0.0.3:9464", pod="demand-1"}
        values: 7x20
    alert_rule_test:
      - eval_time: 10m
        alertname: EtastreamInputLost
      - eval_time: 12m
        alertname: EtastreamInputLost
        exp_alerts:
          - exp_labels: {name: fraud, severity: critical}
            exp_annotations: {summary: "Input of fraud was deleted before it was read."}
      - eval_time: 10m
        alertname: EtastreamMessagesRejected
      - eval_time: 12m
        alertname: EtastreamMessagesRejected
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "fraud has put messages on its rejects topic."}
      - eval_time: 10m
        alertname: EtastreamDefaultsWithheld
      - eval_time: 12m
        alertname: EtastreamDefaultsWithheld
        exp_alerts:
          - exp_labels: {name: fraud, severity: warning}
            exp_annotations: {summary: "fraud drops events, since their labels may have been lost."}
