// The whole U-Net.
#pragma once

#include <optional>

#include "block.h"
#include "convolution.h"
#include "levels.h"

namespace cluie {

struct Layout {
  static constexpr int kDepths = 4, kStages = 7;

  int32_t width, clusters;
  int32_t blocks[kStages], windows[kDepths];
  int32_t fenced;  // whether it has the fenced levels
  int32_t integers;  // whether the products use them, on a processor that can
};

class Network {
 public:
  Network(const Layout& layout, const Levels* levels, Parameters parameters, int threads);

  // (height, width, 3) RGB to floats in 0..1. `seconds`, unless null, gets core-seconds for each Part.
  void run(const uint8_t* rgb, int height, int width, float* out, double* seconds, OrderLog orders = {});

 private:
  Shape shape(int depth) const { return {padded_height_ >> depth, padded_width_ >> depth, width_ << depth}; }
  template <class Emit>
  void convolve(const Convolution& convolution, const float* x, Shape shape, Emit emit);
  void begin(const uint8_t* rgb, int height, int width, const ToneTable& tones);
  void run_stage(int stage, int depth);
  void descend(int depth);
  void ascend(int depth);

  int width_, padded_height_ = 0, padded_width_ = 0;
  bool fenced_;
  std::optional<Levels> levels_;
  Convolution stem_, head_;
  std::vector<float> stem_bias_, head_bias_;
  std::vector<Convolution> down_, up_;
  std::vector<PackedMatrix> skip_;
  std::vector<Block> stages_[Layout::kStages];
  Buffer<float> features_[Layout::kDepths];
  Workspace work_;
};

}  // namespace cluie
