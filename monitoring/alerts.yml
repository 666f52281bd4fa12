# Alert rules for mod_memtrack. List this file under rule_files in prometheus.yml.
groups:
  - name: memtrack
    rules:
      # Half an hour lets most caches fill, and most collectors run once. A reload or a recycled
      # child clears the verdict for a moment, which the ten minutes bridge.
      - alert: MemtrackRouteGrowing
        expr: max_over_time(memtrack_route_verdict{verdict="growing"}[10m])
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.method }} {{ $labels.route }} keeps more and more memory on {{ $labels.instance }}"
          description: The status page has the evidence, and the route's page can profile it.

      - alert: MemtrackChildDied
        expr: increase(memtrack_deaths_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "An httpd child was killed or crashed on {{ $labels.instance }}"
          description: The status page and the error log have its size and the URLs it was serving.

      - alert: MemtrackParentGrowing
        expr: memtrack_parent_growing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "httpd's parent grows at each reload on {{ $labels.instance }}"
          description: A module leaks while the configuration is read. A stop and start frees it.

      # The PHP probe is off on every server that has no mod_php.
      - alert: MemtrackProbeOff
        expr: memtrack_probe_state{state="off", probe!="php"} == 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "mod_memtrack's {{ $labels.probe }} probe is off on {{ $labels.instance }}"
          description: Its figures are absent, so a leak may go unseen. The status page says why.
