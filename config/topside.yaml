# On a laptop at the dry end of the tether.
/**:
  ros__parameters:
    backend: auto
    transport: prefer_compressed  # raw 1080p would be 1.5 Gbit/s
    lazy: true  # pulls nothing up the tether while no one watches
    jpeg_quality: 90
