// Matrix products against weights packed once, with the caller's last step fused into the tile.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "arithmetic.h"
#include "buffer.h"
#include "lookahead.h"

namespace cluie {

#if defined(CLUIE_WIDE) || defined(__aarch64__)
constexpr int kTileRows = 8;  // 32 registers
#else
constexpr int kTileRows = 4;  // 16 registers
#endif
#if defined(__AVX2__) && !defined(CLUIE_WIDE)
constexpr int kStepsAtOnce = kChannelMultiple;  // see FloatProducts::accumulate
#else
constexpr int kStepsAtOnce = 2;
#endif
constexpr int kPanelWidth = 3 * kWideLanes;
constexpr int kRowMultiple = 8;  // products run to a multiple of this many rows; callers leave room

// Smaller matrices save less by integers than it costs to round their inputs.
constexpr int kFewestIntegerWeights = 1024;

// A (depth, width) matrix, cut into panels of columns that are each contiguous.
class PackedMatrix {
 public:
  struct Panel {
    int column, width;

    bool paired() const { return 2 * width == kPanelWidth && kWideLanes > kLanes; }  // see multiply_pairs
  };

  // entry(k, n) gives the weight from input k to output n; both sizes are multiples of kChannelMultiple.
  template <class Entry>
  void pack(int depth, int width, bool integers, Entry entry) {
    depth_ = depth;
    integers_ = integers && depth * width >= kFewestIntegerWeights;
    if (!integers_) return lay_out(width, entry);
    for (int n = 0; n < width; ++n) {
      float squares = 0;
      for (int k = 0; k < depth; ++k) {
        const float weight = entry(k, n);
        squares += weight * weight, unit_ = std::max(unit_, std::abs(weight) / INT16_MAX);
      }
      unit_ = std::max(unit_, std::sqrt(squares) / kColumnLength);
    }
    const auto rounded = [&](int k, int n) { return uint32_t(uint16_t(std::lrint(entry(k, n) / unit_))); };
    lay_out(width, [&](int k, int n) { return rounded(k, n) | rounded(k + depth / 2, n) << 16; });
  }

  int depth() const { return depth_; }
  int words() const { return integers_ ? depth_ / 2 : depth_; }  // of a column
  bool integers() const { return integers_; }
  float unit() const { return unit_; }
  const std::vector<Panel>& panels() const { return panels_; }
  const float* values(Panel panel) const { return values_.data() + size_t(panel.column) * words(); }

 private:
  template <class Word>
  void lay_out(int width, Word word) {
    float* out = values_.reserve(size_t(words()) * width);
    for (int column = 0; column < width; column += panels_.back().width) {
      const int left = std::min(width - column, kPanelWidth);
      const bool whole = left % kWideLanes == 0 || left < 2 * kWideLanes;
      panels_.push_back({column, whole ? left : kWideLanes});
      const int together = panels_.back().paired() ? 2 : 1;
      for (int k = 0; k < words(); k += together) {
        for (int n = column; n < column + panels_.back().width; ++n) {
          for (int i = 0; i < together; ++i) {
            const auto value = word(k + i, n);
            static_assert(sizeof value == sizeof *out);
            std::memcpy(out++, &value, sizeof value);
          }
        }
      }
    }
  }

  int depth_ = 0;
  bool integers_ = false;
  float unit_ = 1e-20f;  // of the integers
  std::vector<Panel> panels_;
  Buffer<float> values_;
};

// A product's (count, depth) input. The first matrix of integers that it meets rounds it in place, so any FP32
// matrix must come before that one.
struct Inputs {
  float* values;
  int count;
  Lookahead* ahead = nullptr;
  bool rounded = false;
};

// GCC spills the sums if the loop over k is unrolled, or may run no step at all.
template <class Products, class V, int kRows, int kVectors, class Emit>
CLUIE_INLINE void multiply_tiles(Inputs inputs, const PackedMatrix& matrix, PackedMatrix::Panel panel, Emit emit) {
  constexpr int kStep = sizeof(V) / sizeof(float);
  const ptrdiff_t depth = matrix.depth(), words = matrix.words();
  if (words < 4) __builtin_unreachable();
  const float *a = inputs.values, *const first = matrix.values(panel), unit = matrix.unit();
  for (int row = 0; row < inputs.count; row += kRows, a += kRows * depth) {
    const uintptr_t* lines = inputs.ahead ? inputs.ahead->take(words / 2) : nullptr;
    typename Products::template Sum<V> sums[kRows][kVectors] = {};
    const float* b = first;
    for (ptrdiff_t k = 0; k < words; k += kStepsAtOnce) {
      Lookahead::fetch<kStepsAtOnce>(lines, k);
      CLUIE_UNROLL
      for (int j = 0; j < kStepsAtOnce; ++j, b += kVectors * kStep) {
        V weights[kVectors];
        CLUIE_UNROLL
        for (int v = 0; v < kVectors; ++v) weights[v] = load<V>(b + v * kStep);
        CLUIE_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const V input = Products::template spread<V>(a + r * depth + k + j);
          CLUIE_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[r][v] = Products::accumulate(sums[r][v], input, weights[v]);
        }
      }
    }
    CLUIE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      CLUIE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        emit(row + r, panel.column + v * kStep, Products::finish(sums[r][v], a + r * depth + words, unit));
      }
    }
  }
}

#ifdef CLUIE_WIDE
// A panel of 24 columns fills three whole registers when each column has two lanes, for the even and the odd words.
template <class Products, class Emit>
CLUIE_INLINE void multiply_pairs(Inputs inputs, const PackedMatrix& matrix, PackedMatrix::Panel panel, Emit emit) {
  using Sum = typename Products::template Sum<Wide>;
  using Half = typename Products::template Sum<Vec>;
  const ptrdiff_t depth = matrix.depth(), words = matrix.words();
  if (words < 4) __builtin_unreachable();
  const float *a = inputs.values, *const first = matrix.values(panel), unit = matrix.unit();
  for (int row = 0; row < inputs.count; row += kTileRows, a += kTileRows * depth) {
    const uintptr_t* lines = inputs.ahead ? inputs.ahead->take(words / 2) : nullptr;
    Sum sums[kTileRows][3] = {};
    const float* b = first;
    for (ptrdiff_t k = 0; k < words; k += 2, b += kPanelWidth) {
      Lookahead::fetch<2>(lines, k);
      const Wide weights[3] = {load<Wide>(b), load<Wide>(b + kWideLanes), load<Wide>(b + 2 * kWideLanes)};
      CLUIE_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        const Wide input = spread_together(a + r * depth + k);
        CLUIE_UNROLL
        for (int v = 0; v < 3; ++v) sums[r][v] = Products::accumulate(sums[r][v], input, weights[v]);
      }
    }
    CLUIE_UNROLL
    for (int r = 0; r < kTileRows; r += 2) {
      const float *upper = a + r * depth + words, *lower = upper + depth;
      const Wide ends = (Wide)add_neighbours(sums[r][2], sums[r + 1][2]);
      emit(row + r, panel.column, Products::finish(add_neighbours(sums[r][0], sums[r][1]), upper, unit));
      emit(row + r, panel.column + kWideLanes, Products::finish((Half)low_half(ends), upper, unit));
      emit(row + r + 1, panel.column, Products::finish(add_neighbours(sums[r + 1][0], sums[r + 1][1]), lower, unit));
      emit(row + r + 1, panel.column + kWideLanes, Products::finish((Half)high_half(ends), lower, unit));
    }
  }
}
#endif

template <class Products, class Emit>
__attribute__((noinline)) void multiply_with(Inputs a, const PackedMatrix& matrix, PackedMatrix::Panel panel, Emit emit) {
  if (panel.width == kPanelWidth) return multiply_tiles<Products, Wide, kTileRows, 3>(a, matrix, panel, emit);
  if (panel.width == 2 * kWideLanes) return multiply_tiles<Products, Wide, kTileRows, 2>(a, matrix, panel, emit);
#ifdef CLUIE_WIDE
  if (panel.paired()) return multiply_pairs<Products>(a, matrix, panel, emit);
  if (panel.width == kWideLanes) return multiply_tiles<Products, Wide, kRowMultiple, 1>(a, matrix, panel, emit);
#endif
  multiply_tiles<Products, Vec, kRowMultiple, 1>(a, matrix, panel, emit);
}

// Calls emit(row, column, sums) for one panel of the inputs times the matrix; `sums` is a Vec or a Wide.
template <class Emit>
void multiply_panel(Inputs& inputs, const PackedMatrix& matrix, PackedMatrix::Panel panel, Emit emit) {
  if (!matrix.integers()) return multiply_with<FloatProducts>(inputs, matrix, panel, emit);
  if (!std::exchange(inputs.rounded, true)) round_to_integers(inputs.values, inputs.count, matrix.depth());
  multiply_with<IntegerProducts>(inputs, matrix, panel, emit);
}

template <class Emit>
void multiply(Inputs& inputs, const PackedMatrix& matrix, Emit emit) {
  for (const PackedMatrix::Panel panel : matrix.panels()) multiply_panel(inputs, matrix, panel, emit);
}

template <class Emit>
void multiply(Inputs&& inputs, const PackedMatrix& matrix, Emit emit) { multiply(inputs, matrix, emit); }

// The last step that only keeps the sums.
struct StoreTo {
  float* out;
  ptrdiff_t stride;

  template <class V>
  CLUIE_INLINE void operator()(int row, int column, V sums) const { store(out + row * stride + column, sums); }
};

}  // namespace cluie
