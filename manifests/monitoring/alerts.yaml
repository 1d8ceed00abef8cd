# Prometheus rules for minikcm. They expect the job label kube-controller-manager, as upstream's do,
# and a scrape of /metrics/slis beside /metrics. docs/operating.md says what to do about each.
groups:
  - name: minikcm
    rules:
      - alert: MinikcmNoLeader
        expr: max(leader_election_master_status{job="kube-controller-manager"}) < 1 or absent(up{job="kube-controller-manager"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No controller manager leads, so nothing is repaired"}
      - alert: MinikcmNotReady
        expr: kubernetes_healthcheck{job="kube-controller-manager", type="readyz"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.name }} is unsynced, forbidden or stuck: read /readyz?verbose"}
      - alert: MinikcmCertificateExpiring
        expr: minikcm_client_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations: {summary: "The manager's own certificate expires within 30 days"}
      - alert: MinikcmLoopFailing
        expr: rate(minikcm_loop_passes_total{result="error"}[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.loop }} keeps failing: run minikcm status"}
      - alert: MinikcmResourceUnreadable
        expr: minikcm_resource_unreadable > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.resource }} cannot be read, and the work that needs it waits"}
      - alert: MinikcmLoopPanicked
        expr: increase(minikcm_loop_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.loop }} panicked: the log has the stack"}
      - alert: MinikcmStartedAfresh
        expr: increase(minikcm_rebuilds_total[1h]) > 0
        labels: {severity: info}
        annotations: {summary: "The manager dropped its caches: {{ $labels.reason }}"}
      - alert: MinikcmQueueBacklog
        expr: minikcm_loop_queue_depth > 100
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.loop }} is falling behind"}
      - alert: MinikcmRequestsRefused
        expr: sum by (instance, code) (rate(rest_client_requests_total{job="kube-controller-manager", code=~"401|429|502|503"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The API server keeps answering {{ $labels.code }}"}
      - alert: MinikcmZoneUnhealthy
        expr: node_collector_zone_health <= 45
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Most of a zone's nodes are unready, so evictions there may have slowed or stopped"}
      - alert: MinikcmDeletionHeld
        expr: minikcm_deletion_brake_held_claims > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The deletion brake keeps {{ $labels.loop }} from destroying a volume: run minikcm status"}
