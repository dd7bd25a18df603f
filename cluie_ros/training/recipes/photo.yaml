# The first part of the `photo` weights' recipe: real pairs alone.
# It starts from the result of `finish`, given with --init.
network: {levels: {}}
optimizer: muon
muon_gain: 4
weight_decay: 0.05
warmup_steps: 40
average: 0.995
seed: 3
loss: rms
ssim_weight: 0.25
bfloat16: true
sources:
  uieb: {share: 0.3, crop: 0.7, degrade: 0.5}
  lsui: {crop: 0.85}
validate_every: 400
stages:
  - batches: ["1@256 + 4@128", "8@128"]
    steps: 4000
    rate: [5.0e-4, 1.0e-5]
