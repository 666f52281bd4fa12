# promtool test rules monitoring/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a leak alerts across a reload, but a cache that fills and a spike do not
    interval: 1m
    input_series:
      - series: memtrack_route_verdict{instance="web1", method="GET", route="/leak", verdict="growing"}
        values: 1x15 stale _x2 1x40
      - series: memtrack_route_verdict{instance="web1", method="GET", route="/cache", verdict="growing"}
        values: 1x15 stale
      - series: memtrack_route_verdict{instance="web1", method="GET", route="/pdf", verdict="spike"}
        values: 1x60
      - series: memtrack_route_culprit_bytes{instance="web1", method="GET", route="/leak", kind="kept", location="export.php:41"}
        values: 5000x60
    alert_rule_test:
      - {eval_time: 29m, alertname: MemtrackRouteGrowing}
      - eval_time: 31m
        alertname: MemtrackRouteGrowing
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1, method: GET, route: /leak, verdict: growing}
            exp_annotations:
              summary: GET /leak keeps more and more memory on web1
              description: The line is export.php:41. The status page has the evidence.

  - name: frequent spikes alert, but a rare one does not
    interval: 1m
    input_series:
      - series: memtrack_route_spikes_total{instance="web1", method="GET", route="/pdf"}
        values: 0+1x30
      - series: memtrack_route_spikes_total{instance="web1", method="GET", route="/backup"}
        values: 40x15 41x15
    alert_rule_test:
      - eval_time: 30m
        alertname: MemtrackRouteSpiking
        exp_alerts:
          - exp_labels: {severity: info, instance: web1, method: GET, route: /pdf}
            exp_annotations:
              summary: GET /pdf often needs much memory on web1
              description: The status page has the evidence.

  - name: a request that dies at its limit alerts for a while, even as its route's first
    interval: 1m
    input_series:
      - series: memtrack_info{instance="web1"}
        values: 1x70
      - series: memtrack_route_exhausted_requests_total{instance="web1", method="GET", route="/old"}
        values: 7x70
      - series: memtrack_route_exhausted_requests_total{instance="web1", method="GET", route="/again"}
        values: 7x30 8x40
      - series: memtrack_route_exhausted_requests_total{instance="web1", method="GET", route="/new"}
        values: _x30 1x40
      - series: memtrack_route_culprit_bytes{instance="web1", method="GET", route="/new", kind="peak", location="a.php:2"}
        values: _x30 128x40
    alert_rule_test:
      - {eval_time: 5m, alertname: MemtrackMemoryLimitHit}
      - eval_time: 35m
        alertname: MemtrackMemoryLimitHit
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1, method: GET, route: /again}
            exp_annotations:
              summary: GET /again dies at its memory limit on web1
              description: The status page has the evidence.
          - exp_labels: {severity: warning, instance: web1, method: GET, route: /new}
            exp_annotations:
              summary: GET /new dies at its memory limit on web1
              description: The line is a.php:2. The status page has the evidence.
      - {eval_time: 50m, alertname: MemtrackMemoryLimitHit}

  - name: a worker that stays large alerts, in httpd or in a backend, but a passing spike does not
    interval: 1m
    input_series:
      - series: memtrack_limit_bytes{instance="web1"}
        values: 1000x20
      - series: memtrack_child_max_anon_bytes{instance="web1"}
        values: 300x20
      - series: memtrack_backend_worker_max_anon_bytes{instance="web1", backend="shop"}
        values: 500x20
      - series: memtrack_backend_worker_max_anon_bytes{instance="web1", backend="blog"}
        values: 100x8 900x3 100x9
    alert_rule_test:
      - eval_time: 12m
        alertname: MemtrackWorkerLarge
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1}
            exp_annotations:
              summary: One worker of httpd has 30% of the memory on web1
              description: The status page names the route. MemTrackRetire ends such workers until it is fixed.
          - exp_labels: {severity: warning, instance: web1, backend: shop}
            exp_annotations:
              summary: One worker of shop has 50% of the memory on web1
              description: The status page names the route. MemTrackRetire ends such workers until it is fixed.

  - name: only a backend that is too large or has no agent alerts
    interval: 1m
    input_series:
      - series: memtrack_workers_that_fit{instance="web1"}
        values: 400x70
      - series: memtrack_max_request_workers{instance="web1"}
        values: 150x70
      - series: memtrack_backend_workers_that_fit{instance="web1", backend="shop"}
        values: 20x70
      - series: memtrack_backend_max_workers{instance="web1", backend="shop"}
        values: 50x70
      - series: memtrack_backend_agent{instance="web1", backend="shop"}
        values: 1x70
      - series: memtrack_backend_agent{instance="web1", backend="blog"}
        values: 0x70
    alert_rule_test:
      - eval_time: 62m
        alertname: MemtrackTooManyWorkers
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1, backend: shop}
            exp_annotations:
              summary: Only 20 workers of shop fit in the memory of web1
              description: It may start more than that. The status page names the setting to lower.
      - eval_time: 62m
        alertname: MemtrackBackendWithoutAgent
        exp_alerts:
          - exp_labels: {severity: info, instance: web1, backend: blog}
            exp_annotations:
              summary: The backend blog has no agent on web1
              description: Its routes are not measured, so a leak may go unseen. The status page says how to add one.

  - name: a start after a kill alerts for an hour
    interval: 1m
    input_series:
      - series: memtrack_previous_run_killed{instance="web1"}
        values: 0x70 1x100
    alert_rule_test:
      - {eval_time: 60m, alertname: MemtrackServerWasKilled}
      - eval_time: 80m
        alertname: MemtrackServerWasKilled
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1}
            exp_annotations:
              summary: httpd was killed on web1, and has started again
              description: The status page says what was growing and what was running then.
      - {eval_time: 140m, alertname: MemtrackServerWasKilled}

  - name: a new death alerts for a while, but an old one and a restart do not
    interval: 1m
    input_series:
      - series: memtrack_deaths_total{instance="web1"}
        values: 0x10 1x40
      - series: memtrack_deaths_total{instance="web2"}
        values: 3x10 0x40
    alert_rule_test:
      - {eval_time: 9m, alertname: MemtrackChildDied}
      - eval_time: 12m
        alertname: MemtrackChildDied
        exp_alerts:
          - exp_labels: {severity: critical, instance: web1}
            exp_annotations:
              summary: A child of httpd or a backend's worker was killed or crashed on web1
              description: The status page and the error log have its size and the URLs it was serving.
      - {eval_time: 30m, alertname: MemtrackChildDied}

  - name: only the growing parent alerts
    interval: 1m
    input_series:
      - series: memtrack_parent_growing{instance="web1"}
        values: 1x10
      - series: memtrack_parent_growing{instance="web2"}
        values: 0x10
    alert_rule_test:
      - eval_time: 6m
        alertname: MemtrackParentGrowing
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1}
            exp_annotations:
              summary: httpd's parent grows at each reload on web1
              description: A module leaks while the configuration is read. A stop and start frees it.

  - name: a probe that is off alerts, unless it is PHP's
    interval: 1m
    input_series:
      - series: memtrack_probe_state{instance="web1", probe="heap", state="off"}
        values: 1x20
      - series: memtrack_probe_state{instance="web1", probe="pools", state="off"}
        values: 0x20
      - series: memtrack_probe_state{instance="web1", probe="pools", state="on"}
        values: 1x20
      - series: memtrack_probe_state{instance="web1", probe="php", state="off"}
        values: 1x20
    alert_rule_test:
      - eval_time: 16m
        alertname: MemtrackProbeOff
        exp_alerts:
          - exp_labels: {severity: info, instance: web1, probe: heap, state: "off"}
            exp_annotations:
              summary: mod_memtrack's heap probe is off on web1
              description: Its figures are absent, so a leak may go unseen. The status page says why.
