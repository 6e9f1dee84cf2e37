# For the gauges of `growthcast reach --within 30d --prometheus`. See docs/capacity.md.
groups:
  - name: growthcast
    rules:
      - alert: CapacityLikelyReachedIn30Days
        expr: growthcast_reach_probability{within="30d"} >= 0.5
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.mountpoint }} reaches its capacity within 30 days,
            with a probability of {{ $value | humanizePercentage }}.

      # The gauge is a date, so this keeps counting down between retrains.
      - alert: CapacityReachedIn7Days
        expr: growthcast_reach_timestamp_seconds - time() < 7 * 86400
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.mountpoint }} is at its capacity, or is forecast to
            be within 7 days.

      # Silence must not pass for good news. A new series needs some rows first.
      - alert: CapacityNotForecast
        expr: growthcast_status{status!~"ahead|never|reached|stale"}
        for: 2d
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.mountpoint }} has no forecast: {{ $labels.status }}.

      - alert: CapacityForecastsOutOfDate
        expr: >-
          time() - max by (model) (growthcast_last_row_timestamp_seconds) > 2 * 86400
          or absent(growthcast_last_row_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: There is no forecast from the last two days' data. Check the nightly job.
