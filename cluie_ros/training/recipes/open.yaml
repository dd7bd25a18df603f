# The `open` weights: a small layout, trained on simulated pairs alone. Give --init open to go on from them.
network: {width: 16, blocks: [0, 1, 1, 2, 1, 1, 0], levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 40
seed: 5
average: 0.997
loss: rms
ssim_weight: 0.25
chroma_weight: 2
contrast_weight: 3
empty_water_weight: 14
stain_weight: 1.2
hue_weight: 0.4
guard_share: 0.1
simulated: 1
fittings: 0.2
validate_every: 500
stages:
  - batches: ["3@128 + 6@64 twice", "3@128 + 12@64"]
    steps: 3000
    rate: [1.1e-3, 6.0e-4]
    steadiness: 4
    validation_size: 128
  - batches: ["3@128 + 6@64 twice", "3@128 + 12@64", "2@128 twice + 1@256", "3@128 + 12@64"]
    steps: 4000
    rate: [6.0e-4, 1.0e-5]
    steadiness: 4
    validation_size: 128
