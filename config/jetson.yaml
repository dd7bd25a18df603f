# On a Jetson, after `python export/build_engine.py`. With no engine the node warns and takes the next back end.
/**:
  ros__parameters:
    backend: tensorrt
    threads: 4  # for the cpu back end, should it come to that
    # contrast keeps its default: by estimate, the detail stage takes two thirds of one core at 1080p30
    smoothing: 0.2
    jpeg_quality: 80
    jpeg_max_width: 1280
