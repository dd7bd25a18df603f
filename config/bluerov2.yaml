# For a weak 64-bit computer on board. A BlueROV2's own 32-bit system can't run this package: see docs/vehicles.md.
/**:
  ros__parameters:
    backend: cpu
    size: 64
    contrast: 0.0  # by estimate, the detail stage would take both cores at 1080p
    threads: 2  # the autopilot keeps the other cores
    correction_rate: 4.0
    max_correction_age: 3.0
    jpeg_quality: 75
    jpeg_max_width: 1280
    jpeg_max_rate: 15.0
