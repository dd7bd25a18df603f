# The `photo` recipe, made for a GPU: real pairs alone. It starts from the result of `finish`, given with --init.
network: {levels: {}}
optimizer: muon
muon_gain: 4
weight_decay: 0.05
warmup_steps: 40
average: 0.997
seed: 3
loss: rms
ssim_weight: 0.25
sources:
  uieb: {share: 0.3, crop: 0.7, degrade: 0.5}
  lsui: {crop: 0.85}
validate_every: 500
stages:
  - batches: ["16@256", "16@256", "28@192"]
    steps: 6000
    rate: [1.0e-3, 1.0e-5]
