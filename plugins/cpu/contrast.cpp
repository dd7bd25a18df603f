// Local contrast, as a gain and an offset on each cell's brightness (a Wallis filter), folded into its affine map.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "api.h"

namespace cluie {
namespace {

constexpr int kSide = 128, kCells = 32, kCell = kSide / kCells, kArea = kCells * kCells;
constexpr float kLuma[3] = {0.299f, 0.587f, 0.114f};
constexpr float kSpread = 40.f;       // levels of detail that a cell is brought toward
constexpr float kMaxGain = 6.f;
constexpr float kMaxTotalGain = 9.f;  // with the map's own; beyond it noise hides more than the gain shows
constexpr float kEvening = 0.6f;      // of the way from a cell's mean to the frame's

using Field = std::array<float, kArea>;

// 1 2 1 down the columns and then along the rows, with the edges repeated.
void blur(Field& field, int times) {
  for (Field down; times--;) {
    for (int y = 0; y < kCells; ++y) {
      const int above = std::max(y - 1, 0) * kCells, at = y * kCells, below = std::min(y + 1, kCells - 1) * kCells;
      for (int x = 0; x < kCells; ++x) down[at + x] = (field[above + x] + 2 * field[at + x] + field[below + x]) / 16;
    }
    for (int i = 1; i < kArea - 1; ++i) field[i] = down[i - 1] + 2 * down[i] + down[i + 1];
    for (int first = 0, last = kCells - 1; first < kArea; first += kCells, last += kCells) {
      field[first] = 3 * down[first] + down[first + 1];
      field[last] = 3 * down[last] + down[last - 1];
    }
  }
}

// Each cell's mean colour, and the variance of its luma about the plane that fits it best: a gradient is no detail.
void measure(const uint8_t* small, Field (&means)[3], Field& variance) {
  constexpr float kRamp[kCell] = {-1.5f, -0.5f, 0.5f, 1.5f}, kPixels = kCell * kCell, kRampSquares = 5 * kCell;
  for (int row = 0; row < kCells; ++row) {
    float colours[3][kSide] = {}, squares[kSide] = {}, slopes[kSide] = {};
    for (int y = 0; y < kCell; ++y, small += 3 * kSide) {
      uint8_t planes[3][kSide];
      for (int x = 0; x < kSide; ++x) planes[0][x] = small[3 * x], planes[1][x] = small[3 * x + 1], planes[2][x] = small[3 * x + 2];
      for (int x = 0; x < kSide; ++x) {
        const float r = planes[0][x], g = planes[1][x], b = planes[2][x], luma = kLuma[0] * r + kLuma[1] * g + kLuma[2] * b;
        colours[0][x] += r, colours[1][x] += g, colours[2][x] += b;
        squares[x] += luma * luma, slopes[x] += kRamp[y] * luma;
      }
    }
    for (int column = 0; column < kCells; ++column) {
      float sums[3] = {}, sum = 0, square = 0, down = 0, across = 0;
      for (int i = 0; i < kCell; ++i) {
        const int x = column * kCell + i;
        const float luma = kLuma[0] * colours[0][x] + kLuma[1] * colours[1][x] + kLuma[2] * colours[2][x];
        for (int c = 0; c < 3; ++c) sums[c] += colours[c][x];
        sum += luma, square += squares[x], down += slopes[x], across += kRamp[i] * luma;
      }
      for (int c = 0; c < 3; ++c) means[c][row * kCells + column] = sums[c] / kPixels;
      variance[row * kCells + column] = (square - sum * sum / kPixels - (down * down + across * across) / kRampSquares) / kPixels;
    }
  }
}

inline float clamp(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

// A weighted mean in which no cell pulls by more than kPull, so that a fish barely moves it.
float typical_level(const Field& level, const Field& weights) {
  constexpr float kPull = 0.1f;
  float typical = 0;
  for (const float reach : {1e9f, kPull, kPull, kPull}) {
    float pulls[kCells] = {}, counts[kCells] = {}, pull = 0, count = 1e-3f;
    for (int row = 0; row < kArea; row += kCells) {
      for (int x = 0; x < kCells; ++x) {
        pulls[x] += weights[row + x] * clamp(level[row + x] - typical, -reach, reach), counts[x] += weights[row + x];
      }
    }
    for (int x = 0; x < kCells; ++x) pull += pulls[x], count += counts[x];
    typical += pull / count;
  }
  return typical;
}

}  // namespace
}  // namespace cluie

// `small` is (128, 128, 3) RGB, and `maps` (32, 32, 3, 4), changed in place. Detail of up to `noise` levels in
// `small` gets no gain. `amount` goes from 0 to 1.
CLUIE_API int cluie_add_contrast(const uint8_t* small, float* maps, float amount, float noise) {
  using namespace cluie;
  return guarded([&] {
    require(noise > 0, "expected noise above 0");
    Field means[3], variance, level, own_gain, gain, detailed, lumas[4];
    measure(small, means, variance);
    Field luma, around;
    for (int i = 0; i < kArea; ++i) around[i] = luma[i] = kLuma[0] * means[0][i] + kLuma[1] * means[1][i] + kLuma[2] * means[2][i];
    blur(around, 2);
    for (int y = 2; y < kCells - 2; ++y) {  // nearer the edge, a gradient would count
      for (int i = y * kCells + 2; i < (y + 1) * kCells - 2; ++i) variance[i] += (luma[i] - around[i]) * (luma[i] - around[i]);
    }
    for (int i = 0; i < kArea; ++i) {
      for (int j = 0; j < 4; ++j) lumas[j][i] = kLuma[0] * maps[12 * i + j] + kLuma[1] * maps[12 * i + 4 + j] + kLuma[2] * maps[12 * i + 8 + j];
    }
    for (int i = 0; i < kArea; ++i) {
      level[i] = (lumas[0][i] * means[0][i] + lumas[1][i] * means[1][i] + lumas[2][i] * means[2][i]) / 255 + lumas[3][i];
      own_gain[i] = clamp(lumas[0][i] + lumas[1][i] + lumas[2][i], 0.5f, kMaxTotalGain);
      const float detail = __builtin_sqrtf(clamp(variance[i], 1e-4f, 1e9f));
      detailed[i] = clamp(2 * (detail / noise - 1), 0, 1);
      const float wanted = clamp(kSpread / (own_gain[i] * detail), 1, clamp(kMaxTotalGain / own_gain[i], 1, kMaxGain));
      gain[i] = detailed[i] * (wanted - 1);
    }
    const float typical = typical_level(level, detailed);
    blur(gain, 1), blur(level, 2), blur(detailed, 4);
    Field wide = level;
    blur(wide, 4);
    for (int i = 0; i < kArea; ++i) {
      // Only brightness changes, so the camera's colour noise gets no gain.
      const float more = amount * gain[i], shift = amount * kEvening * detailed[i] * (typical - wide[i]) - more * level[i];
      const float added[4] = {more * lumas[0][i], more * lumas[1][i], more * lumas[2][i], more * lumas[3][i] + shift};
      for (int term = 0; term < 12; ++term) maps[12 * i + term] += added[term % 4];
    }
  });
}
