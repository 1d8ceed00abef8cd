# For promtool test rules. Each alert is silent at first, and then fires.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="kube-controller-manager"}', values: 1x20}
      - {series: 'leader_election_master_status{job="kube-controller-manager"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: MinikcmNoLeader}
      - eval_time: 12m
        alertname: MinikcmNoLeader
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations: {summary: "No controller manager leads, so nothing is repaired"}
  - interval: 1m
    input_series:
      - {series: 'kubernetes_healthcheck{job="kube-controller-manager", type="readyz", name="job-controller"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: MinikcmNotReady}
      - eval_time: 6m
        alertname: MinikcmNotReady
        exp_alerts:
          - exp_labels: {job: "kube-controller-manager", type: "readyz", name: "job-controller", severity: "warning"}
            exp_annotations: {summary: "job-controller is unsynced, forbidden or stuck: read /readyz?verbose"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_client_certificate_expiry_timestamp_seconds', values: 2592300x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: MinikcmCertificateExpiring}
      - eval_time: 6m
        alertname: MinikcmCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: "warning"}
            exp_annotations: {summary: "The manager's own certificate expires within 30 days"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_loop_passes_total{loop="job-controller", result="error"}', values: 0+2x40}
      - {series: 'minikcm_loop_passes_total{loop="replicaset-controller", result="refused"}', values: 0+2x40}
      - {series: 'minikcm_loop_passes_total{loop="replicaset-controller", result="retry"}', values: 0+2x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: MinikcmLoopFailing}
      - eval_time: 35m
        alertname: MinikcmLoopFailing
        exp_alerts:
          - exp_labels: {loop: "job-controller", result: "error", severity: "warning"}
            exp_annotations: {summary: "job-controller keeps failing: run minikcm status"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_loop_panics_total{loop="job-controller"}', values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: MinikcmLoopPanicked}
      - eval_time: 8m
        alertname: MinikcmLoopPanicked
        exp_alerts:
          - exp_labels: {loop: "job-controller", severity: "warning"}
            exp_annotations: {summary: "job-controller panicked: the log has the stack"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_rebuilds_total{reason="restore"}', values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: MinikcmStartedAfresh}
      - eval_time: 8m
        alertname: MinikcmStartedAfresh
        exp_alerts:
          - exp_labels: {reason: "restore", severity: "info"}
            exp_annotations: {summary: "The manager dropped its caches: restore"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_loop_queue_depth{loop="job-controller"}', values: 500x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MinikcmQueueBacklog}
      - eval_time: 16m
        alertname: MinikcmQueueBacklog
        exp_alerts:
          - exp_labels: {loop: "job-controller", severity: "warning"}
            exp_annotations: {summary: "job-controller is falling behind"}
  - interval: 1m
    input_series:
      - {series: 'rest_client_requests_total{job="kube-controller-manager", instance="a", code="429"}', values: 0+60x25}
    alert_rule_test:
      - {eval_time: 10m, alertname: MinikcmRequestsRefused}
      - eval_time: 20m
        alertname: MinikcmRequestsRefused
        exp_alerts:
          - exp_labels: {instance: "a", code: "429", severity: "warning"}
            exp_annotations: {summary: "The API server keeps answering 429"}
  - interval: 1m
    input_series:
      - {series: 'node_collector_zone_health{zone="a"}', values: 100x4 40x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: MinikcmZoneUnhealthy}
      - eval_time: 12m
        alertname: MinikcmZoneUnhealthy
        exp_alerts:
          - exp_labels: {zone: "a", severity: "critical"}
            exp_annotations: {summary: "Most of a zone's nodes are unready, so evictions there may have slowed or stopped"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_resource_unreadable{resource="widgets.example.com"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MinikcmResourceUnreadable}
      - eval_time: 16m
        alertname: MinikcmResourceUnreadable
        exp_alerts:
          - exp_labels: {resource: "widgets.example.com", severity: "warning"}
            exp_annotations: {summary: "widgets.example.com cannot be read, and the work that needs it waits"}
  - interval: 1m
    input_series:
      - {series: 'minikcm_deletion_brake_held_claims{loop="namespace-controller"}', values: 0x4 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: MinikcmDeletionHeld}
      - eval_time: 7m
        alertname: MinikcmDeletionHeld
        exp_alerts:
          - exp_labels: {loop: "namespace-controller", severity: "warning"}
            exp_annotations: {summary: "The deletion brake keeps namespace-controller from destroying a volume: run minikcm status"}
