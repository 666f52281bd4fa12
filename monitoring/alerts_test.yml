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
    alert_rule_test:
      - {eval_time: 29m, alertname: MemtrackRouteGrowing}
      - eval_time: 31m
        alertname: MemtrackRouteGrowing
        exp_alerts:
          - exp_labels: {severity: warning, instance: web1, method: GET, route: /leak, verdict: growing}
            exp_annotations:
              summary: GET /leak keeps more and more memory on web1
              description: The status page has the evidence, and the route's page can profile it.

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
              summary: An httpd child was killed or crashed on web1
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
