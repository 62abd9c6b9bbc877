# Prometheus rules, for `rule_files` or as the `spec` of a PrometheusRule.
# They assume one task queue. With several, add your cluster label to each `max`, `sum` and `absent`.
groups:
  - name: temporal-jobset
    rules:
      - alert: JobSetTemporalUnreachable
        expr: max(jobset_temporal_reachable) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No JobSet worker can reach Temporal.
          description: Pods run on, but restarts, suspends, deletions and new JobSets wait.
          action: >-
            Run `jobset doctor`, and look for "Temporal is unreachable" in the workers' logs, which gives the cause.
            Mend Temporal, the network or an expired certificate or API key. Workers reconnect by themselves, but
            read credentials only at start-up.

      - alert: JobSetWatcherStale
        expr: max(jobset_watcher_stale_seconds) > 90
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The watcher has not heard from the Kubernetes API for {{ $value | humanizeDuration }}.
          description: Failed Jobs and new JobSets go unnoticed. Nothing is lost, since finalizers keep each outcome.
          action: >-
            Check the API server, then run `jobset doctor` for lost permissions. If both are well, delete the pod
            whose jobset_watcher_active is 1, and another worker takes over.

      - alert: JobSetWatcherAbsent
        expr: absent(jobset_watcher_active == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No worker is watching the cluster.
          description: Pods run on, but restarts, suspends, deletions and new JobSets wait.
          action: >-
            Run `kubectl -n temporal-jobset get pods`. A worker that refuses to start says why on its last log line.
            If the workers run, `jobset doctor` shows how the last watcher ended.

      - alert: JobSetWorkflowTasksFailing
        # Temporal tries a failing task ever more seldom, down to once in ten minutes.
        expr: sum(increase(temporal_workflow_task_execution_failed[15m])) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Workflow tasks keep failing, so at least one JobSet makes no progress.
          description: The cause is most often a wrong codec, or workers that may not reset the runs of another release.
          action: >-
            Find the JobSet in the workers' logs. If they name either cause, mend it. Otherwise terminate
            the workflow, which is safe: a new one takes the JobSet up from the cluster.

      - alert: JobSetBacklog
        expr: max(jobset_backlog_seconds) > 30
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Workflow tasks wait {{ $value | humanizeDuration }} for a worker.
          description: A restart waits as long, with its accelerators idle.
          action: Add workers, or give them more CPU. `jobset doctor` shows how many tasks wait.

      - alert: JobSetRestartStuck
        expr: max by (jobset_namespace, jobset_name) (jobset_condition_seconds{condition="RestartingJobSet"}) > 900
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: JobSet {{ $labels.jobset_namespace }}/{{ $labels.jobset_name }} has been restarting for {{ $value | humanizeDuration }}.
          description: Its accelerators sit idle until all its Jobs are ready again.
          action: >-
            `jobset describe {{ $labels.jobset_name }} -n {{ $labels.jobset_namespace }}` says what it waits for.
            For a pod on a dead node,
            make sure that the node is off and set the annotation temporal-jobset.dev/force-delete-after. For a
            quota or unschedulable pods, free capacity.

      - alert: JobSetRequestRefused
        # A refused request is tried again at least once a minute.
        expr: sum by (verb, resource, code) (increase(jobset_kube_failures_total[3m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The workers cannot {{ $labels.verb }} {{ $labels.resource }} (code {{ $labels.code }}).
          description: Failures, deadlines and stops are still decided, but what needs this request waits.
          action: >-
            `jobset doctor` names missing permissions, dead webhooks and the JobSets whose status cannot be written.
            `jobset describe NAME` has the API server's own words. Code 0 means that no answer came.

      - alert: JobSetBlocked
        expr: max by (jobset_namespace, jobset_name) (jobset_condition_seconds{condition="Blocked"}) > 900
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: JobSet {{ $labels.jobset_namespace }}/{{ $labels.jobset_name }} has been blocked for {{ $value | humanizeDuration }}.
          description: It waits for a pod that does not stop, or for a request that is refused.
          action: Run `jobset describe {{ $labels.jobset_name }} -n {{ $labels.jobset_namespace }}`, which names the cause.

      - alert: JobSetHeld
        expr: max by (jobset_namespace, jobset_name) (jobset_condition_seconds{condition="Held"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: JobSet {{ $labels.jobset_namespace }}/{{ $labels.jobset_name }} would have failed, and is held for a person.
          description: Its pods are stopped. It fails when hold-on-failure runs out, and until then keeps its Kueue quota.
          action: >-
            Read `jobset describe {{ $labels.jobset_name }} -n {{ $labels.jobset_namespace }}`. Mend its manifest and run
            `jobset apply --restart -f FILE`, or let it go with `jobset stop NAME`.

      - alert: JobSetDetectionPaused
        expr: max by (jobset_namespace, jobset_name) (jobset_condition_seconds{condition="DetectionPaused"}) > 900
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A hang or a lost node of JobSet {{ $labels.jobset_namespace }}/{{ $labels.jobset_name }} would go unnoticed.
          description: Its logs, its pods or the nodes cannot be read, most nodes are down, or it has never shown progress.
          action: The condition DetectionPaused has the cause, and `jobset doctor` names missing permissions.

      - alert: JobSetPodsNotReady
        expr: max by (jobset_namespace, jobset_name) (jobset_condition_seconds{condition="PodsNotReady"}) > 1800
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Pods of JobSet {{ $labels.jobset_namespace }}/{{ $labels.jobset_name }} have not been ready for {{ $value | humanizeDuration }}.
          description: They wait for room, an image, a volume or a probe.
          action: Run `jobset describe {{ $labels.jobset_name }} -n {{ $labels.jobset_namespace }}`, which says for what.

      - alert: JobSetStalled
        expr: max by (jobset_namespace, jobset_name) (jobset_condition_seconds{condition="Stalled"}) > 300
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: JobSet {{ $labels.jobset_namespace }}/{{ $labels.jobset_name }} has been silent for far longer than ever before.
          description: It is restarted if the silence outlasts its progress-timeout.
          action: Read `jobset describe {{ $labels.jobset_name }} -n {{ $labels.jobset_namespace }}` and its logs.

      - alert: JobSetMessagesUndelivered
        expr: sum by (receiver) (increase(jobset_undelivered_messages_total[3m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The receiver {{ $labels.receiver }} does not take messages.
          description: Each is tried again for a day.
          action: The workers' logs have its status code. Check its URL in --notify, and that the workers can reach it.

      - alert: JobSetKubernetesErrors
        expr: >-
          sum(rate(jobset_kube_requests_total{code=~"0|401|429|5.."}[5m]))
          / sum(rate(jobset_kube_requests_total[5m])) > 0.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over a fifth of the workers' Kubernetes requests fail.
          description: Workers try again, so JobSets are slowed and nothing is lost.
          action: >-
            Split jobset_kube_requests_total by code. For 429, lower --kube-rate or raise the workers' share in
            API Priority and Fairness. For 500, run `jobset doctor` to look for dead webhooks. For 0 and 401, check
            the network and the service account.
