# The recipe of the shipped weights, made for two CPU cores. Colour is learnt on small pictures, which are
# cheap; the later stages carry it to the sizes that are used and add detail.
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
validate_every: 500
stages:
  - batches: ["16@32 + 4@64", "16@32 + 7@48", "16@32 + 4@64", "16@32 + 1@128"]
    steps: 3000
    rate: [2.0e-3, 1.3e-3]
    validation_size: 64
  - batches: ["7@48 + 1@128", "16@32 + 4@64", "4@64 + 1@128"]
    steps: 2000
    rate: [1.3e-3, 5.0e-4]
    validation_size: 128
  - batches: ["1@256 + 16@64", "1@256 + 4@128"]
    steps: 500
    rate: [5.0e-4, 1.0e-5]
