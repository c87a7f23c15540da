# Each alert is quiet at the first time, and fires at the second.
rule_files:
  - ../../config/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="fisherd",instance="a"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: FisherdDown, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: critical}
            exp_annotations:
              summary: fisherd on a does not answer.

  - interval: 1m
    input_series:
      - series: 'fisherd_healthy{job="fisherd",instance="a"}'
        values: 0x2 1x10 0x10
    alert_rule_test:
      - {alertname: FisherdNotRecognising, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdNotRecognising
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: critical}
            exp_annotations:
              summary: fisherd on a has no model, or is stuck.

  - interval: 1m
    input_series:
      - series: 'fisherd_source_up{job="fisherd",instance="a",source="door"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: FisherdSourceDown, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdSourceDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: critical}
            exp_annotations:
              summary: door on a is down, frozen or keeps dropping out.

  - interval: 1m
    input_series:
      - series: 'fisherd_source_frames_total{job="fisherd",instance="a",source="door"}'
        values: 0+900x60
      - series: 'fisherd_source_frames_dropped_total{job="fisherd",instance="a",source="door"}'
        values: 0+9x20 180+300x40
    alert_rule_test:
      - {alertname: FisherdFallingBehind, eval_time: 20m, exp_alerts: []}
      - alertname: FisherdFallingBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: warning}
            exp_annotations:
              summary: door on a drops over a tenth of its frames.

  - interval: 1m
    input_series:
      - series: 'fisherd_source_backlog_files{job="fisherd",instance="a",source="door"}'
        values: 5000-100x30 2000+100x40
    alert_rule_test:
      - {alertname: FisherdBacklogGrowing, eval_time: 30m, exp_alerts: []}
      - alertname: FisherdBacklogGrowing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: warning}
            exp_annotations:
              summary: Files pile up in door on a.

  - interval: 1m
    input_series:
      - series: 'fisherd_source_frames_total{job="fisherd",instance="a",source="door"}'
        values: 0+2x80
      - series: 'fisherd_source_file_errors_total{job="fisherd",instance="a",source="door"}'
        values: 0x10 1x20 1+1x40
    alert_rule_test:
      - {alertname: FisherdFilesFailing, eval_time: 30m, exp_alerts: []}
      - alertname: FisherdFilesFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: warning}
            exp_annotations:
              summary: Files in door on a cannot be read.

  - interval: 1m
    input_series:
      - series: 'fisherd_source_last_frame_age_seconds{job="fisherd",instance="a",source="door"}'
        values: 0+60x80
      - series: 'fisherd_source_expected_interval_seconds{job="fisherd",instance="a",source="door"}'
        values: 3600x80
      - series: 'fisherd_source_last_frame_age_seconds{job="fisherd",instance="a",source="quiet"}'
        values: 0+60x80
      - series: 'fisherd_source_expected_interval_seconds{job="fisherd",instance="a",source="quiet"}'
        values: 0x80
    alert_rule_test:
      - {alertname: FisherdFolderSilent, eval_time: 55m, exp_alerts: []}
      - alertname: FisherdFolderSilent
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: warning}
            exp_annotations:
              summary: Nothing has arrived in door on a for too long.

  - interval: 1m
    input_series:
      - series: 'fisherd_model_ok{job="fisherd",instance="a"}'
        values: 1x5 0 1x5 0x10
    alert_rule_test:
      - {alertname: FisherdModelRefused, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdModelRefused
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: warning}
            exp_annotations:
              summary: fisherd on a cannot load or train a new model.

  - interval: 1m
    input_series:
      - series: 'fisherd_people_folder_ok{job="fisherd",instance="a"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: FisherdPeopleFolderMissing, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdPeopleFolderMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: warning}
            exp_annotations:
              summary: fisherd on a cannot read its people folder.

  - interval: 1m
    input_series:
      - series: 'fisherd_journal_up{job="fisherd",instance="a"}'
        values: 1x30
      - series: 'fisherd_journal_failures_total{job="fisherd",instance="a"}'
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: FisherdJournalFailing, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdJournalFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: critical}
            exp_annotations:
              summary: The journal on a is failing, or was damaged.

  - interval: 1m
    input_series:
      - series: 'fisherd_mqtt_enabled{job="fisherd",instance="a"}'
        values: 1x30
      - series: 'fisherd_mqtt_up{job="fisherd",instance="a"}'
        values: 1x10 0x20
    alert_rule_test:
      - {alertname: FisherdMqttDown, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdMqttDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: warning}
            exp_annotations:
              summary: fisherd on a cannot reach its MQTT broker.

  - interval: 1m
    input_series:
      - series: 'fisherd_unusable_keys{job="fisherd",instance="a"}'
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: FisherdKeyUnusable, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdKeyUnusable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: warning}
            exp_annotations:
              summary: A subscriber's key file on a cannot be used, so it is locked out.

  - interval: 1m
    input_series:
      - series: 'fisherd_source_faulty{job="fisherd",instance="a",source="door"}'
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: FisherdSourceFaulty, eval_time: 12m, exp_alerts: []}
      - alertname: FisherdSourceFaulty
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: warning}
            exp_annotations:
              summary: door on a is lossy or late, or cannot clear its files.

  - interval: 1m
    input_series:
      - series: 'fisherd_pictures_ok{job="fisherd",instance="a"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: FisherdPicturesFailing, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdPicturesFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: warning}
            exp_annotations:
              summary: Visits' pictures on a cannot be saved or deleted.

  - interval: 1m
    input_series:
      - series: 'fisherd_internal_errors_total{job="fisherd",instance="a"}'
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: FisherdInternalErrors, eval_time: 10m, exp_alerts: []}
      - alertname: FisherdInternalErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, severity: warning}
            exp_annotations:
              summary: fisherd on a hit an unexpected error.

  - interval: 1m
    input_series:
      - series: 'fisherd_faces_total{job="fisherd",instance="a",source="door",verdict="known"}'
        values: 0+1x1440 1440x400
      - series: 'fisherd_faces_total{job="fisherd",instance="a",source="door",verdict="uncertain"}'
        values: 0x1440 0+1x400
    alert_rule_test:
      - {alertname: FisherdRecognitionDegrading, eval_time: 1400m, exp_alerts: []}
      - alertname: FisherdRecognitionDegrading
        eval_time: 1800m
        exp_alerts:
          - exp_labels: {job: fisherd, instance: a, source: door, severity: warning}
            exp_annotations:
              summary: Far more faces than usual are uncertain at door on a.
