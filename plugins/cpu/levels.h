// The per-channel stretch ahead of the network, as a table for 8-bit images.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "fence.h"

namespace cluie {

struct Levels {
  double tail, fade_start, fade_width, min_range;
};

using ToneTable = std::array<std::array<float, 256>, 3>;  // by channel and level, in 0..1

// The identity where `levels` is null.
inline ToneTable tone_table(const uint8_t* rgb, size_t pixels, const Levels* levels) {
  ToneTable table;
  for (auto& channel : table) {
    for (int level = 0; level < 256; ++level) channel[level] = level * (1.f / 255);
  }
  if (!levels) return table;
  uint32_t counts[3][256] = {};
  for (size_t i = 0; i < pixels; ++i) {
    for (int c = 0; c < 3; ++c) ++counts[c][rgb[3 * i + c]];
  }
  const size_t k = std::ceil(levels->tail * pixels);
  float lows[3], ranges[3];
  for (int c = 0; c < 3; ++c) {
    int low = 0, high = 255;
    for (size_t seen = counts[c][low]; seen < k; seen += counts[c][low]) ++low;
    for (size_t seen = counts[c][high]; seen < k; seen += counts[c][high]) --high;
    lows[c] = table[c][low];
    ranges[c] = table[c][high] - lows[c];
  }
  const float fade = std::clamp((*std::max_element(ranges, ranges + 3) - levels->fade_start) / levels->fade_width, 0., 1.);
  for (int c = 0; c < 3; ++c) {
    const float range = std::max<float>(ranges[c], levels->min_range);
    for (float& x : table[c]) x += fade * (std::clamp((x - lows[c]) / range, 0.f, 1.f) - x);
  }
  return table;
}

inline ToneTable fenced_tone_table(const uint8_t* rgb, int height, int width) {
  ToneTable table = tone_table(rgb, 0, nullptr);
  const Reading reading = meter(rgb, height, width);
  for (int c = 0; c < 3; ++c) {
    for (float& x : table[c]) {
      const float floor = kOuterSlope * x;
      x += reading.fade * (std::clamp((x - reading.low[c]) / reading.range[c], floor, floor + (1 - kOuterSlope)) - x);
    }
  }
  return table;
}

}  // namespace cluie
