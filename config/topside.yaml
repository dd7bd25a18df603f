# On a laptop at the dry end of the tether.
/**:
  ros__parameters:
    backend: auto
    lazy: true  # pulls nothing up the tether while no one watches
    jpeg_quality: 90
