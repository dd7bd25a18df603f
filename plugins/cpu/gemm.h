// Matrix products against weights packed once, with the caller's last step fused into the tile.
#pragma once

#include <algorithm>
#include <vector>

#include "buffer.h"
#include "simd.h"

namespace cluie {

// CLUIE_WIDE_PANELS gives AVX-512's tiling on AVX2, so that machines without it can test that tiling.
#if defined(__AVX512F__) || defined(CLUIE_WIDE_PANELS)
using Wide = float __attribute__((vector_size(64)));
#else
using Wide = Vec;
#endif
#if defined(__AVX512F__) || defined(CLUIE_WIDE_PANELS) || defined(__aarch64__)
constexpr int kTileRows = 8;  // 32 registers
#else
constexpr int kTileRows = 4;  // 16 registers
#endif
constexpr int kWideLanes = sizeof(Wide) / sizeof(float);
constexpr int kPanelWidth = 3 * kWideLanes;
constexpr int kRowMultiple = 8;  // products run to a multiple of this many rows; callers leave room

// A (depth, width) matrix, cut into panels of columns that are each contiguous.
class PackedMatrix {
 public:
  struct Panel {
    int column, width;
  };

  // entry(k, n) gives the weight from input k to output n; `width` is a multiple of kLanes.
  template <class Entry>
  void pack(int depth, int width, Entry entry) {
    depth_ = depth;
    float* out = values_.reserve(size_t(depth) * width);
    for (int column = 0; column < width; column += panels_.back().width) {
      const int left = width - column;
      panels_.push_back({column, left >= kPanelWidth ? kPanelWidth : std::min(left, 3 * kLanes)});
      for (int k = 0; k < depth; ++k) {
        for (int n = column; n < column + panels_.back().width; ++n) *out++ = entry(k, n);
      }
    }
  }

  int depth() const { return depth_; }
  const std::vector<Panel>& panels() const { return panels_; }
  const float* values(Panel panel) const { return values_.data() + size_t(panel.column) * depth_; }

 private:
  int depth_ = 0;
  std::vector<Panel> panels_;
  Buffer<float> values_;
};

template <class V, int kRows, int kVectors, class Emit>
CLUIE_INLINE void multiply_tiles(const float* a, int rows, int depth, const float* panel, int column, Emit emit) {
  constexpr int kStep = sizeof(V) / sizeof(float);
  for (int row = 0; row < rows; row += kRows, a += kRows * depth) {
    V sums[kRows][kVectors] = {};
    const float* b = panel;
    _Pragma("GCC unroll 4")
    for (ptrdiff_t k = 0; k < (depth & ~3); ++k, b += kVectors * kStep) {
      V weights[kVectors];
      CLUIE_UNROLL
      for (int v = 0; v < kVectors; ++v) std::memcpy(&weights[v], b + v * kStep, sizeof(V));
      CLUIE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        CLUIE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] += a[r * ptrdiff_t(depth) + k] * weights[v];
      }
    }
    CLUIE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CLUIE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kStep == kLanes) {
          emit(row + r, column + v * kLanes, sums[r][v]);
        } else {
          Vec halves[2];
          const V sum = sums[r][v];
          std::memcpy(halves, &sum, sizeof sum);
          emit(row + r, column + v * kStep, halves[0]);
          emit(row + r, column + v * kStep + kLanes, halves[1]);
        }
      }
    }
  }
}

// Calls emit(row, column, sums) for one panel of a (rows, depth) array times the matrix.
template <class Emit>
__attribute__((noinline)) void multiply_panel(const float* a, int rows, const PackedMatrix& matrix,
                                              PackedMatrix::Panel panel, Emit emit) {
  const float* b = matrix.values(panel);
  const int depth = matrix.depth();
  if (panel.width == kPanelWidth) return multiply_tiles<Wide, kTileRows, 3>(a, rows, depth, b, panel.column, emit);
  if (panel.width == 3 * kLanes) return multiply_tiles<Vec, kTileRows, 3>(a, rows, depth, b, panel.column, emit);
  if (panel.width == 2 * kLanes) return multiply_tiles<Vec, kTileRows, 2>(a, rows, depth, b, panel.column, emit);
  multiply_tiles<Vec, kRowMultiple, 1>(a, rows, depth, b, panel.column, emit);
}

template <class Emit>
void multiply(const float* a, int rows, const PackedMatrix& matrix, Emit emit) {
  for (const PackedMatrix::Panel panel : matrix.panels()) multiply_panel(a, rows, matrix, panel, emit);
}

// The last step that only keeps the sums.
struct StoreTo {
  float* out;
  ptrdiff_t stride;

  CLUIE_INLINE void operator()(int row, int column, Vec sums) const { store(out + row * stride + column, sums); }
};

}  // namespace cluie
