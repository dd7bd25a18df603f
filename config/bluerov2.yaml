# On a BlueROV2's own Raspberry Pi. Its camera is an RTP stream, which needs a bridge: see docs/vehicles.md.
/**:
  ros__parameters:
    backend: cpu
    size: 64
    threads: 2  # the autopilot keeps the other cores
    correction_rate: 4.0
    max_correction_age: 3.0
    jpeg_quality: 75
    jpeg_max_width: 1280
    jpeg_max_rate: 15.0
