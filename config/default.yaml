# Every parameter at its default; docs/node.md describes them. Copy this file and pass it as config:=my.yaml.
/**:
  ros__parameters:
    enabled: true
    mode: cluie
    strength: 1.0
    # contrast: 0.5  # once it is given, it applies under hold, stereo and a map too
    smoothing: 0.3
    hold: false
    map: ""
    mask: ""
    snow: 0.0
    denoise: 0.0

    backend: auto
    weights: ""
    size: 0
    threads: 0
    correction_rate: 0.0
    max_correction_age: 2.0
    worker_timeout: 2.0

    # cameras: [left, right]
    # left.mask: left.png  # one camera's own mask, map, strength or hold
    stereo: false
    transport: auto
    reliability: auto
    bit_depth: 0
    lazy: false
    lifecycle: false

    encoding: auto
    fallback: show
    jpeg_quality: 80
    jpeg_max_width: 0
    jpeg_max_rate: 0.0

    source: ""
    send_to: ""
    bitrate: 10000000
    view_port: ""
    allow_origin: ""
    save_to: ""
