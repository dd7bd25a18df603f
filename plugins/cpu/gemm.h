// Matrix products against weights packed once, with the caller's last step fused into the tile.
#pragma once

#include <algorithm>
#include <vector>

#include "buffer.h"
#include "simd.h"

namespace cluie {

#if defined(CLUIE_WIDE) || defined(__aarch64__)
constexpr int kTileRows = 8;  // 32 registers
#else
constexpr int kTileRows = 4;  // 16 registers
#endif
constexpr int kPanelWidth = 3 * kWideLanes;
constexpr int kRowMultiple = 8;  // products run to a multiple of this many rows; callers leave room

// A (depth, width) matrix, cut into panels of columns that are each contiguous.
class PackedMatrix {
 public:
  struct Panel {
    int column, width;

    bool paired() const { return 2 * width == kPanelWidth && kWideLanes > kLanes; }  // see multiply_pairs
  };

  // entry(k, n) gives the weight from input k to output n; both sizes are multiples of kLanes.
  template <class Entry>
  void pack(int depth, int width, Entry entry) {
    depth_ = depth;
    float* out = values_.reserve(size_t(depth) * width);
    for (int column = 0; column < width; column += panels_.back().width) {
      const int left = width - column;
      panels_.push_back({column, left >= kPanelWidth ? kPanelWidth : std::min(left, 3 * kLanes)});
      const int together = panels_.back().paired() ? 2 : 1;
      for (int k = 0; k < depth; k += together) {
        for (int n = column; n < column + panels_.back().width; ++n) {
          for (int i = 0; i < together; ++i) *out++ = entry(k + i, n);
        }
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
      for (int v = 0; v < kVectors; ++v) weights[v] = load<V>(b + v * kStep);
      CLUIE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        CLUIE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] += a[r * ptrdiff_t(depth) + k] * weights[v];
      }
    }
    CLUIE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CLUIE_UNROLL
      for (int v = 0; v < kVectors; ++v) emit(row + r, column + v * kStep, sums[r][v]);
    }
  }
}

#ifdef CLUIE_WIDE
// A panel of 24 columns fills three whole registers when each column has two lanes, for the even and the odd inputs.
template <class Emit>
CLUIE_INLINE void multiply_pairs(const float* a, int rows, int depth, const float* panel, int column, Emit emit) {
  using Pairs = uint64_t __attribute__((vector_size(sizeof(Wide))));
  const auto join = [](Wide low, Wide high) CLUIE_INLINE_LAMBDA {
    return CLUIE_SHUFFLE(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30) +
           CLUIE_SHUFFLE(low, high, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
  };
  for (int row = 0; row < rows; row += kTileRows, a += kTileRows * depth) {
    Wide sums[kTileRows][3] = {};
    const float* b = panel;
    _Pragma("GCC unroll 4")
    for (ptrdiff_t k = 0; k < (depth & ~7); k += 2, b += kPanelWidth) {
      const Wide weights[3] = {load<Wide>(b), load<Wide>(b + kWideLanes), load<Wide>(b + 2 * kWideLanes)};
      CLUIE_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        const Wide inputs = (Wide)(load<uint64_t>(a + r * ptrdiff_t(depth) + k) + Pairs{});
        CLUIE_UNROLL
        for (int v = 0; v < 3; ++v) sums[r][v] += inputs * weights[v];
      }
    }
    CLUIE_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      emit(row + r, column, join(sums[r][0], sums[r][1]));
      emit(row + r, column + kWideLanes, low_half(join(sums[r][2], sums[r][2])));
    }
  }
}
#endif

// Calls emit(row, column, sums) for one panel of a (rows, depth) array times the matrix; `sums` is a Vec or a Wide.
template <class Emit>
__attribute__((noinline)) void multiply_panel(const float* a, int rows, const PackedMatrix& matrix,
                                              PackedMatrix::Panel panel, Emit emit) {
  const float* b = matrix.values(panel);
  const int depth = matrix.depth();
  if (panel.width == kPanelWidth) return multiply_tiles<Wide, kTileRows, 3>(a, rows, depth, b, panel.column, emit);
#ifdef CLUIE_WIDE
  if (panel.paired()) return multiply_pairs(a, rows, depth, b, panel.column, emit);
#endif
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

  template <class V>
  CLUIE_INLINE void operator()(int row, int column, V sums) const { store(out + row * stride + column, sums); }
};

}  // namespace cluie
