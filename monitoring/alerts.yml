# Alert rules for mod_memtrack. List this file under rule_files in prometheus.yml.
groups:
  - name: memtrack
    rules:
      # Half an hour lets most caches fill. The ten minutes bridge a restart or a missed scrape.
      - alert: MemtrackRouteGrowing
        expr: max_over_time(memtrack_route_verdict{verdict="growing"}[10m])
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.method }} {{ $labels.route }} keeps more and more memory on {{ $labels.instance }}"
          description: >-
            {{ with printf "memtrack_route_culprit_bytes{kind='kept', instance=%q, vhost=%q, method=%q, route=%q}"
            $labels.instance $labels.vhost $labels.method $labels.route | query -}}
            The line is {{ . | first | label "location" }}. {{ end }}The status page has the evidence.

      # One large export is no emergency. Workers that spike all the time will coincide one day.
      - alert: MemtrackRouteSpiking
        expr: increase(memtrack_route_spikes_total[1h]) >= 10
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.method }} {{ $labels.route }} often needs much memory on {{ $labels.instance }}"
          description: >-
            {{ with printf "memtrack_route_culprit_bytes{kind='peak', instance=%q, vhost=%q, method=%q, route=%q}"
            $labels.instance $labels.vhost $labels.method $labels.route | query -}}
            The line is {{ . | first | label "location" }}. {{ end }}The status page has the evidence.

      # A route whose first request dies has no earlier sample to increase from.
      - alert: MemtrackMemoryLimitHit
        expr: |
          increase(memtrack_route_exhausted_requests_total[15m]) > 0
          or (
            memtrack_route_exhausted_requests_total > 0
            unless last_over_time(memtrack_route_exhausted_requests_total[1h] offset 15m)
          ) and on (instance) memtrack_info offset 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.method }} {{ $labels.route }} dies at its memory limit on {{ $labels.instance }}"
          description: >-
            {{ with printf "memtrack_route_culprit_bytes{kind='peak', instance=%q, vhost=%q, method=%q, route=%q}"
            $labels.instance $labels.vhost $labels.method $labels.route | query -}}
            The line is {{ . | first | label "location" }}. {{ end }}The status page has the evidence.

      - alert: MemtrackWorkerLarge
        expr: |
          (memtrack_child_max_anon_bytes or memtrack_backend_worker_max_anon_bytes)
          / on (instance, job) group_left memtrack_limit_bytes > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One worker of {{ or $labels.backend \"httpd\" }} has {{ $value | humanizePercentage }} of the memory on {{ $labels.instance }}"
          description: The status page names the route. MemTrackRetire ends such workers until it is fixed.

      - alert: MemtrackTooManyWorkers
        expr: |
          memtrack_workers_that_fit < memtrack_max_request_workers
          or memtrack_backend_workers_that_fit < memtrack_backend_max_workers
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value }} workers of {{ or $labels.backend \"httpd\" }} fit in the memory of {{ $labels.instance }}"
          description: It may start more than that. The status page names the setting to lower.

      - alert: MemtrackBackendWithoutAgent
        expr: memtrack_backend_agent == 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "The backend {{ $labels.backend }} has no agent on {{ $labels.instance }}"
          description: Its routes are not measured, so a leak may go unseen. The status page says how to add one.

      - alert: MemtrackServerWasKilled
        expr: memtrack_previous_run_killed == 1 unless max_over_time(memtrack_previous_run_killed[1h] offset 1h) == 1
        labels:
          severity: warning
        annotations:
          summary: "httpd was killed on {{ $labels.instance }}, and has started again"
          description: The status page says what was growing and what was running then.

      - alert: MemtrackChildDied
        expr: increase(memtrack_deaths_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "A child of httpd or a backend's worker was killed or crashed on {{ $labels.instance }}"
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
