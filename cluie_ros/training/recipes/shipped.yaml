# The first part of the `research` weights' recipe, made for two CPU cores; `finish` is next. Colour is learnt on
# small images, which are cheap; the later stages carry it to the sizes that are used and add detail.
network:
  levels: {}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 40
clip: 1.0
average: 0.995
loss: rms
ssim_weight: 0.15
guard_share: 0.06
sources:
  uieb: {share: 0.27, crop: 0.6, degrade: 0.5}
  lsui: {crop: 0.9}
validate_every: 250
stages:
  - batches: ["16@32 + 4@64", "16@32 + 7@48", "16@32 + 4@64", "16@32 + 1@128"]
    steps: 2500
    rate: [2.0e-3, 1.417e-3]
    validation_size: 64
  - batches: ["4@64 + 1@128", "16@32 + 2@64 twice", "7@48 + 1@128"]
    steps: 1000
    rate: [1.3e-3, 9.5e-4]
    validation_size: 64
    steadiness: 2
  - batches: ["2@64 twice + 1@128", "16@32 + 2@64 twice", "8@32 twice + 4@64"]
    steps: 500
    rate: [9.5e-4, 7.5e-4]
    validation_size: 64
    steadiness: 2
  - batches: ["2@64 twice + 1@128", "16@32 + 2@64 twice", "4@48 twice + 1@128", "4@64 + 1@128"]
    steps: 500
    rate: [7.5e-4, 5.5e-4]
    validation_size: 128
    steadiness: 4
  - batches: ["1@256 + 8@64 twice", "1@256 + 2@128 twice", "4@128 + 16@64"]
    steps: 750
    rate: [5.5e-4, 1.0e-5]
    steadiness: 4
