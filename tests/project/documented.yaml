# The flags, launch arguments and parameters that a release's manual shows.
flags:
  stream: --allow-origin --backend --bit-depth --bitrate --contrast --correction-rate --denoise --hold --map --mask
    --max-correction-age --mode --record --save --save-map --size --smoothing --snow --strength --threads --to --view
    --weights --worker-timeout
  enhance: --every --range --telemetry --telemetry-offset --telemetry-source
    --backend --bit-depth --contrast --denoise --duration --fps --hold --map --mask --mode --output --pictures
    --save-map --side-by-side --size --smoothing --snow --start --stereo --strength --stride --threads --topic --weights
    -o
  calibrate: --bit-depth --chart --corners --duration --mask --range --reference --start --survey --telemetry
    --telemetry-offset --telemetry-source --topic --weights -o
  evaluate: --all --range --telemetry --backend --bit-depth --contrast --denoise --duration --fps --hold --live --map --mask --mode --output
    --paced-seconds --reference --size --smoothing --snow --start --stereo --strength --stride --threads --topic
    --weights -o
  score: --backend --compare --contrast --csv --denoise --json --learned --map --mask --methods --mode --paper --reference
    --resize --sheet --size --snow --strength --threads --vehicle --weights
  explain: --blocks --output --size --weights -o
  train: --checkpoint-seconds --device --init --minutes --output --recipe --scenes --set --skip-bad --terms --threads
    --val --workers -o
  bench: --against --backend --frame --json --kernels --minutes --only --rounds --seconds --sizes --weights
  doctor: --backend --only --seconds --size --topic --weights
  demo: --backend --duration --output --weights -o
  build_engine: --onnx --plugins --precision --size --weights
  export_onnx: --output --portable --precision --size --trace --weights -o
launch arguments: image output config namespace name respawn use_sim_time
parameters:
  enabled: true
  strength: 1.0
  smoothing: 0.3
  hold: false
  mode: cluie
  backend: auto
  weights: ''
  size: 0
  threads: 0
  correction_rate: 0.0
  max_correction_age: 2.0
  worker_timeout: 2.0
  cameras: []
  stereo: false
  transport: auto
  reliability: auto
  bit_depth: 0
  lazy: false
  jpeg_quality: 80
  jpeg_max_width: 0
  jpeg_max_rate: 0.0
  contrast: 0.5
  encoding: auto
  mask: ''
  source: ''
  send_to: ''
  view_port: ''
  bitrate: 10000000
  save_to: ''
  allow_origin: ''
  snow: 0.0
  denoise: 0.0
  map: ''
  fallback: show
  lifecycle: false
