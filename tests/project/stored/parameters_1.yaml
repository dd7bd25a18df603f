/**:
  ros__parameters:
    enabled: true
    strength: 1.0
    smoothing: 0.3
    hold: false
    mode: cluie

    backend: auto
    weights: ""
    size: 0
    threads: 0
    correction_rate: 0.0
    max_correction_age: 2.0
    worker_timeout: 2.0

    # cameras: [left, right]
    stereo: false
    transport: auto
    reliability: auto
    bit_depth: 0
    lazy: false

    jpeg_quality: 80
    jpeg_max_width: 0
    jpeg_max_rate: 0.0
