# docs/operations.md says what to do about each alert.
groups:
  - name: fisherd
    rules:
      - record: fisherd:uncertain_faces:ratio6h
        expr: >-
          sum by (job, instance, source) (increase(fisherd_faces_total{verdict="uncertain"}[6h]))
          / sum by (job, instance, source) (increase(fisherd_faces_total[6h]))
      - record: fisherd:uncertain_faces:ratio7d
        expr: >-
          sum by (job, instance, source) (increase(fisherd_faces_total{verdict="uncertain"}[7d]))
          / sum by (job, instance, source) (increase(fisherd_faces_total[7d]))

      - alert: FisherdDown
        expr: up{job="fisherd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "fisherd on {{ $labels.instance }} does not answer."

      - alert: FisherdNotRecognising
        expr: fisherd_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "fisherd on {{ $labels.instance }} has no model, or is stuck."

      - alert: FisherdSourceDown
        expr: avg_over_time(fisherd_source_up[2m]) < 0.8
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} on {{ $labels.instance }} is down, frozen or keeps dropping out."

      - alert: FisherdSourceFaulty
        expr: avg_over_time(fisherd_source_faulty[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} on {{ $labels.instance }} is lossy or late, or cannot clear its files."

      - alert: FisherdFallingBehind
        expr: >-
          rate(fisherd_source_frames_dropped_total[5m]) > 0.1 * rate(fisherd_source_frames_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} on {{ $labels.instance }} drops over a tenth of its frames."

      - alert: FisherdBacklogGrowing
        expr: fisherd_source_backlog_files > 100 and deriv(fisherd_source_backlog_files[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Files pile up in {{ $labels.source }} on {{ $labels.instance }}."

      - alert: FisherdFilesFailing
        expr: >-
          increase(fisherd_source_file_errors_total[30m]) > 3
          and increase(fisherd_source_file_errors_total[30m]) > 0.1 * increase(fisherd_source_frames_total[30m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Files in {{ $labels.source }} on {{ $labels.instance }} cannot be read."

      - alert: FisherdFolderSilent
        expr: >-
          fisherd_source_last_frame_age_seconds > (fisherd_source_expected_interval_seconds > 0)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Nothing has arrived in {{ $labels.source }} on {{ $labels.instance }} for too long."

      - alert: FisherdModelRefused
        expr: fisherd_model_ok == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "fisherd on {{ $labels.instance }} cannot load or train a new model."

      - alert: FisherdPeopleFolderMissing
        expr: fisherd_people_folder_ok == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "fisherd on {{ $labels.instance }} cannot read its people folder."

      - alert: FisherdJournalFailing
        expr: >-
          fisherd_journal_up == 0
          or increase(fisherd_journal_failures_total[15m]) > 0
          or (fisherd_journal_failures_total > 0 and time() - fisherd_process_start_time_seconds < 900)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The journal on {{ $labels.instance }} is failing, or was damaged."

      - alert: FisherdMqttDown
        expr: fisherd_mqtt_enabled > fisherd_mqtt_up
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "fisherd on {{ $labels.instance }} cannot reach its MQTT broker."

      - alert: FisherdKeyUnusable
        expr: fisherd_unusable_keys > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A subscriber's key file on {{ $labels.instance }} cannot be used, so it is locked out."

      - alert: FisherdPicturesFailing
        expr: fisherd_pictures_ok == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Visits' pictures on {{ $labels.instance }} cannot be saved or deleted."

      - alert: FisherdInternalErrors
        expr: increase(fisherd_internal_errors_total[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "fisherd on {{ $labels.instance }} hit an unexpected error."

      - alert: FisherdRecognitionDegrading
        expr: >-
          fisherd:uncertain_faces:ratio6h > fisherd:uncertain_faces:ratio7d + 0.3
          and sum by (job, instance, source) (increase(fisherd_faces_total[6h])) >= 20
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Far more faces than usual are uncertain at {{ $labels.source }} on {{ $labels.instance }}."
