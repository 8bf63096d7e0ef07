# Prometheus alert rules for baton. They expect the scrape job to be named baton.
groups:
  - name: baton
    rules:
      - alert: BatonDown
        expr: up{job="baton"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: BatonFilesLost
        expr: baton_files_lost == 1
        labels: {severity: critical}
        annotations:
          summary: "Files of DataDir on {{ $labels.instance }} were moved or removed"
          description: Writes are refused. Don't stop the node before its log says that it has written them anew.
      - alert: BatonDiskFull
        expr: baton_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk under DataDir on {{ $labels.instance }} is full"
          description: Writes are refused, but for deletes. Make space, and the node goes on by itself.
      - alert: BatonRefusesWritesForMemory
        expr: sum without (error) (increase(baton_errors_total{error=~"OOM|DATA_MEMORY_FULL"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes, because DataMemory is full"
          description: Delete data, raise DataMemory, or set an EvictionPolicy.
      - alert: BatonMemoryNearlyFull
        expr: baton_memory_used_bytes / baton_memory_limit_bytes > 0.9 and baton_evicts == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of DataMemory, and may not evict"
      - alert: BatonNodeOutOfSync
        expr: baton_group_in_sync < baton_group_members
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node in the group of {{ $labels.instance }} is not in sync"
          description: The group has fewer copies than it should. Run baton cluster status.
      - alert: BatonArbiterDown
        expr: baton_group_arbiter_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from etcd, or no record that it trusts"
          description: No node can take over, and the death of any node stops the group. The node's log says more.
      - alert: BatonStillLoading
        expr: baton_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been loading its data for 15 minutes"
      - alert: BatonRedoNearlyFull
        expr: baton_redo_used_bytes / baton_redo_size_bytes > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Checkpoints on {{ $labels.instance }} barely keep up, so writers are slowed"
          description: Raise RedoLogSize, or give the node a faster disk.
      - alert: BatonConnectionsNearlyFull
        expr: baton_connections / baton_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of MaxClients"
      - alert: BatonSlowRequests
        expr: histogram_quantile(0.99, rate(baton_request_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One request in a hundred on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}"
          description: See SLOWLOG GET, LATENCY LATEST and baton top.
      - alert: BatonLockTimeouts
        expr: sum without (error) (rate(baton_errors_total{error=~"LOCK_TIMEOUT|TRYAGAIN"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests on {{ $labels.instance }} give up waiting for locks"
          description: CLIENT LIST shows who holds locks, and CLIENT KILL frees them.
      - alert: BatonThreadSaturated
        expr: rate(baton_thread_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The thread {{ $labels.thread }} on {{ $labels.instance }} limits the node"
          description: baton compare shows whether another layout would do more.
